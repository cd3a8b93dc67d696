"""The steps that fit thresholds and tables to labelled rows. Each takes a Draft, and returns the next."""

from dataclasses import replace

import numpy as np

from phiq.core.model.features import as_input
from phiq.designer.network.send_rate import censor_channels
from phiq.designer.robustness import missing
from phiq.designer.robustness.noise import NOISE_ROWS, contaminated, spaced
from phiq.designer.search import summaries
from phiq.designer.search.candidates import Search, untuned
from phiq.designer.search.fit import Fit, final_scores
from phiq.designer.search.growth import MOVED
from phiq.designer.search.model import whole
from phiq.designer.search.refinement import full_table, moved, refine
from phiq.designer.search.selection import grown_or_folds
from phiq.designer.steps.draft import Draft

FIT_ROWS = 200_000  # more rows than this do not change the scores of several channels


def fit(draft: Draft) -> Draft:
    """Place the thresholds and fit the scores, by the steps that the options call for. They are not yet rounded."""
    options = draft.options
    rows = draft.rows.merged()[0] if options.mergeable else draft.rows
    draft = place_thresholds(grow(replace(draft, rows=draft.problem.varied(draft.training, rows, NOISE_ROWS))))
    if options.contamination and draft.model.quantizers:
        draft = allow_for_contamination(draft)
    if options.noisy:
        draft = space_thresholds(draft)
    draft = as_sent(draft)
    if options.censors:
        draft = censor(draft)
    elif options.packet_loss and not draft.options.noisy:
        draft = adapt_to_packet_loss(draft)
    return fit_scores(draft)


def as_sent(draft: Draft) -> Draft:
    """Return the draft with the symbols that reach the decision: any nodes' scores, and any for no reading."""
    if draft.options.summarises:
        draft = summarise(draft)
    return add_missing_symbols(draft) if draft.options.missing else draft


def grow(draft: Draft) -> Draft:
    """Make the model of the candidate that tuning chose, or else of the largest candidate."""
    problem, options, chosen = draft.problem, draft.options, draft.selection
    candidate = chosen.candidate if chosen else untuned(options)
    if chosen and chosen.model:
        model = chosen.model
    elif not chosen and options.fusion == "table" and not (options.budgeted or options.tactics.pooled):
        model = full_table(draft.rows, options)
    else:
        search = Search(problem.for_search(draft.rows), options, problem.prices)
        model = grown_or_folds(search, chosen) if chosen else search.model(candidate)
    return replace(draft, model=model, candidate=candidate)


def place_thresholds(draft: Draft) -> Draft:
    rows = draft.rows.thinned(FIT_ROWS, draft.options.seed)[0] if len(draft.model.quantizers) > 1 else draft.rows
    model, search = refine(rows, draft.options, draft.candidate, draft.model)
    if draft.options.tactics.pooled:
        search = f"{len(model.quantizers)} of {len(draft.inputs):,} features; {search}"
    return replace(draft, model=model, search=search)


def allow_for_contamination(draft: Draft) -> Draft:
    """Place the thresholds again, on the rows with the contamination that is worst for the model so far."""
    pilot = Fit(draft.rows, draft.model).newton(draft.candidate.ridge)
    return place_thresholds(replace(draft, rows=contaminated(draft.rows, pilot, draft.options.contamination)))


def space_thresholds(draft: Draft) -> Draft:
    """Merge thresholds that are closer together than the channel's noise."""
    apart = {c: spaced(q, draft.options.noise[c]) for c, q in draft.model.quantizers.items()}
    return replace(draft, model=draft.model.with_quantizers(apart))


def summarise(draft: Draft) -> Draft:
    """Give each node with send_bits a score of its own, which later steps treat as one channel."""
    options = draft.options
    draft = replace(draft, model=missing.on_every_node(draft.rows, draft.model, options))
    # No packet lies between a node's sensors and its score, but a sensor may still fail.
    on_the_node = replace(options, packet_loss=0, nodes=tuple(replace(each, max_send=None) for each in options.nodes))
    fitted = fit_scores(add_missing_symbols(replace(draft, options=on_the_node)))
    found = [summaries.node_score(fitted.model, node, fitted.inputs) for node in options.nodes if node.send_bits]
    scores = {each.columns[0]: each for each in found}
    inputs = [as_input(scores[c].feature) if c in scores else each for c, each in enumerate(draft.inputs)]
    others = {c: q for c, q in draft.model.quantizers.items() if not any(c in each.columns for each in found)}
    rows, options = summaries.summarised(draft.rows, scores), summaries.at_the_centre(options, scores)
    options = replace(options, fusion=options.centre_fusion)
    model = summaries.quantize_scores(rows, list(scores), draft.model.with_quantizers(others), options)
    search = f"{draft.search}; then the thresholds on each node's score, together with the centre's scores"
    return replace(draft, options=options, inputs=inputs, rows=rows, model=model, node_scores=scores, search=search)


def add_missing_symbols(draft: Draft) -> Draft:
    """Add a symbol for a missing reading to each channel, and make rows with missing readings to fit it on."""
    options, rows = draft.options, draft.rows
    model = missing.on_every_node(rows, draft.model, options)
    code = missing.choose_missing_code([draft.inputs[c].scale for c in model.quantizers])
    inputs = [missing.reserving(each, code) if c in model.quantizers else each for c, each in enumerate(draft.inputs)]
    rows, model = missing.held_below(rows, code), missing.with_missing_symbols(model, code, options)
    if options.censors:  # censored intervals are sought with no packet lost
        options = replace(options, packet_loss=0)
    received = missing.with_missing_codes(rows, options, code, {}, learning=True)
    return replace(draft, rows=rows, received=received, inputs=inputs, model=model)


def censor(draft: Draft) -> Draft:
    """Give each channel of a node under max_send an interval that is not sent."""
    problem, options = draft.problem, draft.options
    assert draft.received
    logged, kept = (np.bincount(each.classes, minlength=options.classes) for each in (problem.whole, problem.sample))
    made_up = options.tactics.alike or options.contamination  # no node would send the rows that these add
    rows = summaries.summarised(draft.training, draft.node_scores) if made_up else draft.rows
    most = {  # under a budget, a channel keeps the bits that it was given
        c: 1 << (q.levels - 2).bit_length() if options.budgeted and c not in draft.node_scores else options.levels[c]
        for c, q in draft.model.quantizers.items()
    }
    lowest, additive = [each.scale.low for each in draft.inputs], draft.model.with_joint(())
    model, censoring = censor_channels(additive, draft.received, rows, options, most, lowest, logged / kept.clip(min=1))
    model = model.with_joint(whole(*(axis.channel for axis in scope)) for scope in draft.model.joint)
    received = missing.censored_rows(draft.rows, options, model, censoring)
    return replace(draft, received=received, model=model, censoring=censoring)


def adapt_to_packet_loss(draft: Draft) -> Draft:
    """Move the thresholds, since each channel now has to do without the others at times."""
    assert draft.received
    if not draft.options.loss.fits_scores or draft.model.thresholds > MOVED:
        return draft
    return replace(draft, model=moved(draft.received, draft.model, draft.options, draft.candidate.ridge))


def fit_scores(draft: Draft) -> Draft:
    """Solve for the final scores, on the rows as received if some readings go missing."""
    rows = draft.received or draft.rows.thinned(FIT_ROWS, draft.options.seed)[0]
    model, solver = final_scores(rows, draft.model, draft.options.loss, draft.candidate.ridge)
    return replace(draft, model=model, solver=solver)
