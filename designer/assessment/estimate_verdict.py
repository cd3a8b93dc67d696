"""The reasons to doubt an estimate, or to call it useless."""

from collections.abc import Iterator

from phiq.core.model.design import Design
from phiq.core.model.provenance import HeldOutEstimates, Reason
from phiq.core.model.rates import Accuracy
from phiq.core.words import count, listing, percent
from phiq.wording.estimates import amount, span

LEAST_GAIN = 0.1  # the share of a fixed number's error that an estimate must save
GOOD_R2 = 0.5
CLEARLY_LESS = 0.8
LEAST_R2_GAP = 0.001  # a line may gain this much just by not rounding its estimates
FEWEST_ROWS = 30  # fewer cannot place the ends of a 90% interval
MOST_MISSED = 0.5

DOES_WELL = "It does well on unseen data. phiq hid each part of the log in turn, and tested on that part"
MORE_CONDITIONS = "Log under more conditions, such as on other days, and design from all the logs"
BETTER_LOG = "Check the reference and its clock, cover a wider range, or add a sensor that responds to the target"
RECALIBRATE = "Log what else affects the sensor, such as temperature and humidity, or plan to calibrate it again"
VALIDATED_ESTIMATE = Reason(
    why=DOES_WELL,
    advice="If this error suits the job, confirm it with phiq evaluate on a log from another day",
)


def useless_estimate(design: Design, held: HeldOutEstimates) -> Iterator[Reason]:
    if held.mae >= (1 - LEAST_GAIN) * held.fixed_mae and (held.r2 or 0) < GOOD_R2:
        errors = f"on average it is off by {amount(design, held.mae)}, against {amount(design, held.fixed_mae)}"
        yield Reason(why=f"It is little or no better than one fixed number: {errors}", advice=BETTER_LOG)


def doubts_of_estimate(design: Design, held: HeldOutEstimates) -> Iterator[Reason]:
    assert design.target and design.made
    if held.drifts:
        biases, sizes = (span(design, (min(each), max(each))) for each in (held.part_biases, held.part_rmses))
        parts = f"Its parts have offsets from {biases}, and typical errors from {sizes}"
        yield Reason(why=f"The log drifts, so the error may grow later. {parts}", advice=RECALIBRATE)
    if (held.r2 or 0) < GOOD_R2:
        why = f"It follows {design.target.name} poorly: its R² is {held.r2:.2f}, where 1 is perfect"
        yield Reason(why=why, advice=BETTER_LOG)
    if held.line.rmse < CLEARLY_LESS * held.rmse and (held.line.r2 or 0) > (held.r2 or 0) + LEAST_R2_GAP:
        why = "A straight line does clearly better on unseen rows"
        limited = design.made.estimate and design.made.estimate.limited
        yield Reason(why=why, advice=f"Log more, over the whole range{'; or raise the budget' if limited else ''}")
    if (rows := design.made.training.rows) < FEWEST_ROWS:
        why = f"{count(rows, 'row')} are too few to be sure of its error"
        yield Reason(why=why, advice=f"Log at least {FEWEST_ROWS} points, spread over the range")
    if levels := design.made.held_out:
        errors = zip(design.labels.titles, levels.class_errors or (), strict=False)
        if missed := [f"{percent(own)} of the rows with {title}" for title, own in errors if (own or 0) > MOST_MISSED]:
            advice = "Choose levels that are further apart than its error, and log more rows of each"
            yield Reason(why=f"It misses {listing(missed, 3)}", advice=advice)


def beyond_its_range(design: Design, later: Accuracy, name: str) -> Iterator[Reason]:
    """Yield a reason for doubt if a later log's RMSE is above the range that the design's own log predicted."""
    if (held := design.held_out_estimates) and later.rmse > held.rmse_range[1]:
        why = f"On {name} its RMSE is {amount(design, later.rmse)}, above the {span(design, held.rmse_range)} expected"
        yield Reason(why=why, advice=MORE_CONDITIONS)
