"""The steps that pipeline.py lists. Each takes a Draft, and returns the next."""

from dataclasses import replace

import numpy as np

from phiq.core.model.features import as_input
from phiq.core.model.rules import Hysteresis
from phiq.designer.assessment.held_out import evenly_spaced
from phiq.designer.classes.candidates import refine_classes, untuned_classes
from phiq.designer.classes.rounding import round_classes
from phiq.designer.classes.scores import fitter_for
from phiq.designer.constraints import false_alarms
from phiq.designer.constraints.cusum import fit_cusum
from phiq.designer.constraints.hysteresis import fit_hysteresis
from phiq.designer.constraints.send_rate import censor_channels
from phiq.designer.constraints.threshold_moves import CapRows
from phiq.designer.draft import Draft
from phiq.designer.problem.options import Candidate
from phiq.designer.robustness import missing
from phiq.designer.robustness.drift import drift_augmented
from phiq.designer.robustness.noise import NOISE_ROWS, contaminated, noise_augmented, spaced
from phiq.designer.search import summaries
from phiq.designer.search.joint import JointSearch
from phiq.designer.search.refinement import refine, untuned
from phiq.designer.search.rounding import round_model
from phiq.designer.search.scores import Model


def merge_equal_rows(draft: Draft) -> Draft:
    """Merge equal rows for speed, unless the candidate allows for drift, which needs every row in order."""
    if draft.selection and draft.selection.candidate.allows_drift:
        return draft
    return replace(draft, rows=draft.rows.merged()[0])


def add_noise(draft: Draft) -> Draft:
    options = draft.options
    return replace(draft, rows=noise_augmented(draft.rows, options.noise, draft.inputs, options.seed, NOISE_ROWS))


def fit(draft: Draft) -> Draft:
    """Fit the thresholds and scores of the candidate that tuning chose, or else of the largest candidate."""
    rows, options, chosen = draft.rows, draft.options, draft.selection
    found = refine(rows, options, chosen.candidate, chosen.model) if chosen else untuned(rows, options)
    return replace(draft, model=found.model, candidate=found.candidate, search=found.search, solver=found.solver)


def fit_classes(draft: Draft) -> Draft:
    """Fit the thresholds and scores as `fit` does, for more than two classes."""
    rows, options, chosen = draft.rows, draft.options, draft.selection
    found = refine_classes(rows, options, chosen.candidate, chosen.model) if chosen else untuned_classes(rows, options)
    return replace(draft, model=found.model, candidate=found.candidate, search=found.search, solver=found.solver)


def refit_contaminated(draft: Draft) -> Draft:
    """Fit again, on the rows with the contamination that is worst for the first fit."""
    if not draft.model.quantizers:
        return draft
    return fit(replace(draft, rows=contaminated(draft.rows, draft.model, draft.options.contamination)))


def space_thresholds(draft: Draft) -> Draft:
    """Merge thresholds that are closer together than the channel's noise, and refit the scores."""
    apart = Model.unscored({c: spaced(q, draft.options.noise[c]) for c, q in draft.model.quantizers.items()}).quantizers
    scopes = dict.fromkeys(tuple(c for c in scope if c in apart) for scope in draft.model.interactions)
    fitter = fitter_for(draft.rows, apart, [scope for scope in scopes if len(scope) > 1], draft.options.loss)
    model, solver = fitter.solve(draft.candidate.ridge, draft.model)
    return replace(draft, model=model, solver=solver)


def summarise(draft: Draft) -> Draft:
    """Give each node with send_bits a score of its own, which later steps treat as one channel."""
    options = draft.options
    quantizers = missing.on_every_node(draft.rows, draft.model, options)
    # No packet lies between a node's sensors and its score, but a sensor may still fail.
    on_the_node = replace(options, packet_loss=0, nodes=tuple(replace(each, max_send=None) for each in options.nodes))
    whole = replace(draft, options=on_the_node, model=replace(draft.model, quantizers=quantizers))
    whole = solve_scores(add_missing_symbols(whole))
    found = [summaries.node_score(whole.model, node, whole.inputs) for node in options.nodes if node.send_bits]
    scores = {each.columns[0]: each for each in found}
    inputs = [as_input(scores[c].feature) if c in scores else each for c, each in enumerate(draft.inputs)]
    others = {c: q for c, q in quantizers.items() if not any(c in each.columns for each in found)}
    rows, options = summaries.summarised(draft.rows, scores), summaries.at_the_centre(options, scores)
    model = summaries.quantize_scores(rows, list(scores), others, options, draft.candidate.ridge)
    search = f"{draft.search}; then the thresholds on each node's score, together with the centre's scores"
    return replace(draft, options=options, inputs=inputs, rows=rows, model=model, node_scores=scores, search=search)


def add_missing_symbols(draft: Draft) -> Draft:
    """Add a symbol for a missing reading to each channel, and make rows with missing readings to fit it on."""
    rows, options = draft.rows, draft.options
    if draft.candidate.allows_drift and not options.censors:
        rows = drift_augmented(rows, options.seed)
    quantizers = missing.on_every_node(rows, draft.model, options)
    code = missing.choose_missing_code([draft.inputs[c].scale for c in quantizers])
    quantizers = {c: missing.with_missing_symbol(q, code) for c, q in quantizers.items()}
    inputs = [missing.reserving(each, code) if c in quantizers else each for c, each in enumerate(draft.inputs)]
    rows = missing.held_below(rows, code)
    if options.censors:  # censored intervals are sought under an additive model, with no packet lost
        shape, options = Model(quantizers), replace(options, packet_loss=0)
    else:
        shape = missing.with_tables(quantizers, draft.model.interactions, options)
    received = missing.with_missing_codes(rows, options, code, {}, learning=True)
    if not options.many_classes:  # the steps for networks start from these scores
        search = JointSearch(received, shape, options.loss, draft.candidate.ridge)
        search.refit()
        shape = search.model
    joint = len(draft.model.interactions)
    return replace(draft, rows=rows, received=received, inputs=inputs, model=shape, joint_tables=joint)


def censor(draft: Draft) -> Draft:
    """Give each channel of a node under max_send an interval that is not sent, then bring back the joint tables."""
    options, search, code = draft.options, _search(draft), draft.missing_code
    negative_weight = float(np.sum(~draft.problem.whole.positive) / np.sum(~draft.problem.sample.positive))
    lowest = [each.scale.low for each in draft.inputs]
    # A window's rows include made-up ones, which no node would send.
    rows = summaries.summarised(draft.training, draft.node_scores) if options.windowed else draft.rows
    censoring = censor_channels(search, rows, options, code, lowest, negative_weight)
    received = missing.censored_rows(draft.rows, options, code, search.quantizers, censoring)
    joint = missing.with_tables(search.quantizers, [], options).tables
    shape = replace(search.model, tables={**search.tables, **joint})
    search = JointSearch(received, shape, options.loss, draft.candidate.ridge)
    search.refit()
    if not joint:
        search.add_pairs(draft.joint_tables)
    return replace(draft, received=received, model=search.model, censoring=censoring)


def adapt_to_packet_loss(draft: Draft) -> Draft:
    """Move the thresholds, since each channel now has to do without the others at times."""
    if draft.candidate.allows_drift or not draft.options.loss.fits_scores:
        return draft
    search = _search(draft)
    for _ in range(2):
        for channel in draft.model.quantizers:
            search.shift(channel, missing.ATOMS, pinned=True)
        search.refit()
    return replace(draft, model=search.model)


def solve_scores(draft: Draft) -> Draft:
    """Solve for the final scores on the rows as received, with their missing readings."""
    assert draft.received
    quantizers = {c: missing.ending_at(q, draft.missing_code) for c, q in draft.model.quantizers.items()}
    fitter = fitter_for(draft.received, quantizers, draft.model.interactions, draft.options.loss)
    model, solver = fitter.solve(draft.candidate.ridge, draft.model)
    return replace(draft, model=model, solver=solver)


def round_scores(draft: Draft) -> Draft:
    rounded = round_model(draft.model, draft.received or draft.rows, draft.options.loss, draft.inputs)
    return replace(draft, integers=rounded.censored(draft.censoring))


def round_class_scores(draft: Draft) -> Draft:
    return replace(draft, integers=round_classes(draft.model, draft.received or draft.rows, draft.inputs))


def add_debounce(draft: Draft) -> Draft:
    return draft.with_design(draft.design.replace(rule=draft.options.debounce))


def add_hysteresis(draft: Draft) -> Draft:
    rule, rows = Hysteresis(hold=draft.options.hold), draft.training
    if draft.options.hysteresis:
        rule = fit_hysteresis(draft.design, draft.trace(rows), rows, rule.hold)
    return draft.with_design(draft.design.replace(rule=rule))


def add_cusum(draft: Draft) -> Draft:
    assert draft.options.false_alarm_every
    rule, figures = fit_cusum(draft.rounded, draft.as_received(draft.training), draft.options.false_alarm_every)
    figures = figures.replace(asked_in_samples=draft.options.asked_in_samples)
    return replace(draft.with_design(draft.design.replace(rule=rule)), cusum=figures)


def cap_false_alarms(draft: Draft) -> Draft:
    cap, holdout = draft.options.cap, draft.problem.holdout
    assert cap
    training = _cap_rows(draft)
    if holdout:
        codes, trace = draft.as_received(holdout).codes[:, draft.rounded.columns], draft.trace(holdout)
        return draft.with_design(false_alarms.capped_with_confidence(draft.design, training, cap, codes, trace))
    rate = cap.rate / (draft.selection.optimism if draft.selection else 1)
    return draft.with_design(false_alarms.capped(draft.design, training, rate, cap.randomise))


def space_evenly(draft: Draft) -> Draft:
    """Start the baseline's draft: evenly spaced thresholds, additive scores and no censoring."""
    options, rows = draft.problem.options, draft.training
    levels = {c: channel.levels - options.missing for c, channel in draft.sensed.items()}
    model = evenly_spaced(
        rows, levels if options.budgeted or options.windowed else dict(enumerate(options.levels)), options.loss
    )
    options = replace(options, fusion="additive", nodes=tuple(replace(node, max_send=None) for node in options.nodes))
    return replace(Draft.start(draft.problem, rows, rows, None), options=options, model=model, candidate=Candidate(0))


def cap_by_bias(draft: Draft) -> Draft:
    assert draft.options.cap
    return draft.with_design(false_alarms.capped_by_bias(draft.design, _cap_rows(draft), draft.options.cap.rate))


def _search(draft: Draft) -> JointSearch:
    assert draft.received
    return JointSearch(draft.received, draft.model, draft.options.loss, draft.candidate.ridge)


def _cap_rows(draft: Draft) -> CapRows:
    rows = draft.as_received(draft.training)
    return CapRows.of(rows, draft.trace(draft.training), draft.rounded, draft.options.noise)
