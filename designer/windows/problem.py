"""Turns a log of samples into a log of windows, whose columns are the features on offer."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from phiq.core.arrays import Floats, Ints
from phiq.core.errors import InputError
from phiq.core.formats.spec import Spec
from phiq.core.log import Log
from phiq.core.model.channels import Channel
from phiq.core.model.design import Design
from phiq.core.model.features import Summary, as_input
from phiq.core.model.inputs import Input
from phiq.core.model.rules import Hysteresis
from phiq.core.model.windows.cost import PACKING_FLASH, Cost, CostModel, Packing
from phiq.core.model.windows.features import WindowFeature
from phiq.core.model.windows.flash import BANDS, RATIOS, base_flash, feature_flash, term_flash
from phiq.core.model.windows.terms import with_sources
from phiq.core.model.windows.window import NO_VALUE, Window
from phiq.core.reference.windowing import Segments, cut_log, missed_stretches, short_recordings, window_log
from phiq.core.words import count, listing
from phiq.designer.anomaly.validation import MODES
from phiq.designer.problem.folds import Folds
from phiq.designer.problem.options import NodeLimits
from phiq.designer.problem.sample import Sample
from phiq.designer.problem.tactics import FEATURES
from phiq.designer.search.columns import Columns
from phiq.designer.search.prices import (
    CHANNELS,
    CYCLES,
    FLASH,
    MEAN_CYCLES_MARGIN,
    RAM,
    USUAL_WINDOW_FLASH,
    Prices,
    cost,
    limits_of,
    unit_costs,
)
from phiq.designer.windows.pool import HEADROOM, listed, pool, signals
from phiq.designer.windows.trigger import fit_trigger
from phiq.designer.windows.unsupervised import MOST_WINDOWS, on_offer, steadiest
from phiq.designer.windows.varied import Varied, vary

logger = logging.getLogger(__name__)

MOST_FEATURES, FEATURES_A_CLASS, MOST_INPUTS = 48, 12, 32
ANOMALY_HEADROOM = 0.25
USUAL_RAM = 128  # bytes for each open window, where only cycles have a budget
MOST_VALUES, FEWEST_KEPT, RUN = 8_000_000, 200, 16  # beyond so many values, only some runs of windows are used
RANGE_SAMPLES = 1 << 20
FEW_MODES = 3  # where flash is short, features are worth more than many modes
CLOCK_SLACK = 0.005  # about what a ceramic resonator is off by


@dataclass(frozen=True, kw_only=True)
class Windows(Columns):
    """Columns whose rows are windows, and whose inputs are features."""

    cut: Segments
    """Where each window of `log` lies among the samples."""
    features: Sequence[WindowFeature]
    varied: Varied | None

    def codes(self) -> Ints:
        return self.log.readings.astype(np.int64)

    def augmented(self, training: Sample, weighted: Sample, sample: Sample, folds: Folds) -> Sample:
        if not self.varied:
            return weighted
        seen = np.isin(folds.of_row, folds.of_row[np.isin(sample.place, training.place)])
        return self.varied.beside(training, weighted, sample.place[~seen], self.spec.seed)

    def on_samples(self, design: Design) -> Design:
        features = {each.name: each for each in self.features}

        def sampling(channel: Channel) -> Channel:
            if isinstance(summary := channel.feature, Summary):
                return channel.replace(feature=summary.replace(channels=map(sampling, summary.channels)))
            return channel.replace(feature=features[channel.name])

        design = design.replace(channels=map(sampling, design.channels))
        exact = design.hop * design.period_us / 1000
        if design.network and abs(design.decision_ms - exact) > CLOCK_SLACK * exact:
            raise InputError(
                f"a window ends every {exact:.4g} ms, but a fusion centre counts whole milliseconds; "
                f"choose a --hop that lasts a whole number of them, or at least {0.5 / CLOCK_SLACK:.0f} ms"
            )
        return design


def make_windows(readings: Columns) -> Windows:
    """Return the features of the readings' windows. Each has the fewest bits of its inputs."""
    log, codes, spec = readings.log, readings.named, readings.spec
    dense = window = _window(readings)
    if spec.anomaly and not (spec.remembers or spec.learn or window.trigger):
        # With no rule, an anomaly design can learn from windows that the device would skip.
        dense = window.replace(hop=min(window.hop, -(-window.length // 4)))
    every = cut_log(dense, log, codes)
    for note in short_recordings(window, log):
        logger.warning(note)
    classes = every.classes(log.classes, spec.trigger)
    _check_classes(log, every, classes, spec)
    features, prices, nodes = priced_features(readings, every[classes >= 0], window)
    cut = every[kept := _kept(classes, MOST_VALUES // len(features))]
    windows = window_log(log, cut, dense, features, cut.values(features, codes))
    if len(cut) < len(every):
        logger.warning(f"designing from {len(cut):,} of the log's {len(every):,} windows, spread along it")
        windows = _in_runs(windows, kept)
    labelled, bits = windows.labelled(), dict(zip(log.names, readings.bits, strict=True))
    values, place = labelled.readings.astype(np.int64), np.flatnonzero(windows.counted)
    return Windows(
        log=windows,
        rows=Sample(values, labelled.classes, np.ones(len(values)), None, place, labelled.numbers),
        spec=spec,
        inputs=[*map(as_input, features)],
        nodes=nodes,
        bits=[min(bits[each.name] for each in feature.inputs) for feature in features],
        noise=(0,) * len(features),
        prices=prices,
        tactics=FEATURES,
        overlap=max(round(len(cut) * cut.length / cut.covered), 1),
        cut=cut,
        features=features,
        # Other gains and offsets leave a class as it is, but would change a number.
        varied=None if spec.anomaly or spec.target else vary(readings, cut, features),
    )


def _window(readings: Columns) -> Window:
    spec = readings.spec
    if spec.room.features:
        return spec.room.features[0].window
    length, hop = spec.window_samples
    trigger = fit_trigger(readings, length) if spec.trigger else None
    return Window(length=length, hop=hop, trigger=trigger, rate_hz=spec.rate, missing=NO_VALUE if spec.nodes else None)


def priced_features(
    readings: Columns, cut: Segments, window: Window
) -> tuple[list[WindowFeature], Prices, tuple[NodeLimits, ...]]:
    """Return the features on offer, ranged to the cut's samples; their prices; and the nodes with their features."""
    log, inputs, codes, spec, nodes = readings.log, readings.inputs, readings.named, readings.spec, readings.nodes
    if len(inputs) > MOST_INPUTS:
        raise InputError(f"a window takes at most {MOST_INPUTS} inputs, and the log has {len(inputs)}; use --channels")
    samples = cut[:: len(cut) * window.length // RANGE_SAMPLES + 1].samples(codes)
    offered = [signals(each, samples[each.name], ANOMALY_HEADROOM if spec.anomaly else HEADROOM) for each in inputs]
    # A feature is worked out on one device, so it cannot draw on two nodes' inputs.
    devices = [node.channels for node in nodes] or [tuple(range(len(inputs)))]
    pools = [list(spec.room.features) or pool([offered[c] for c in own], window) for own in devices]
    features = [feature for own in pools for feature in own]
    if spec.features:
        features = listed(spec.features, features)
    elif spec.anomaly and not spec.room.features:
        few, features = cut[:: len(cut) // MOST_WINDOWS + 1], []
        for own, node in zip(map(on_offer, pools), nodes or [NodeLimits(())], strict=True):
            bits = min((spec.total_bits or math.inf) / len(pools), node.total_bits or math.inf)
            most = max(bits / min(spec.usual_bits, 2), 1)  # with one bit, a feature has only its guards
            features += steadiest(own, few.values(own, codes), few, _prices(own, log, spec, ()).within(channels=most))
    nodes = tuple(_with_features(node, inputs, features) for node in nodes)
    return features, _prices(features, log, spec, nodes), nodes


def _with_features(node: NodeLimits, inputs: Sequence[Input], features: Sequence[WindowFeature]) -> NodeLimits:
    names = {inputs[c].name for c in node.channels}
    if not (own := tuple(k for k, each in enumerate(features) if each.inputs[0].name in names)):
        raise InputError(f"[nodes.{node.name}]: features lists none of its inputs; add one, or leave out the node")
    return replace(node, channels=own)


def _prices(features: Sequence[WindowFeature], log: Log, spec: Spec, nodes: Sequence[NodeLimits]) -> Prices:
    window, classes = features[0].window, len(log.labels.names)
    rule = spec.debounce or (Hysteresis(rise=1 << 16, hold=1 << 15) if spec.remembers else None)
    levels = [1 << node.send_bits if node.send_bits else 0 for node in nodes]
    packing = Packing(spec.payload_bytes, max(levels), not all(levels)) if nodes else None  # the largest of any node
    limits = limits_of(spec, classes - 1, USUAL_WINDOW_FLASH)
    modes = FEW_MODES if limits[FLASH] < USUAL_WINDOW_FLASH / 2 else MODES[-1]
    cost_model = CostModel(window, classes, modes if spec.anomaly else classes - 1, rule, packing)
    most = len(features) if spec.features else min(MOST_FEATURES, FEATURES_A_CLASS * (2 if spec.anomaly else classes))
    ram = USUAL_RAM * window.open if spec.max_cycles and not (spec.max_ram or spec.features) else math.inf
    limits = np.minimum(limits, cost(math.inf, ram=ram, channels=min(most, spec.total_bits or most)))
    devices = [node.channels for node in nodes] or [tuple(range(len(features)))]
    prices = _feature_prices(features, cost_model, spec.usual_bits if spec.anomaly else 0, limits, devices)
    least = np.max([_least(prices, own, spec) for own in devices], axis=0)
    # Thresholds are counted once for all the devices.
    return prices.at_least(least + (len(features) if spec.features else len(devices)) * prices.of_first_threshold)


def _least(prices: Prices, own: Sequence[int], spec: Spec) -> Floats:
    """Return the cost of a device's cheapest feature, or its listed ones. Refuse too few cycles, RAM bytes or bits."""
    costs = prices.total(own)[[own[0]]] if spec.features else (prices.total(()) + prices.added(()))[list(own)]
    needed = costs + costs[:, [CHANNELS]] * prices.of_first_threshold
    shares = (needed / prices.limits)[:, [CYCLES, RAM, CHANNELS]].max(axis=1)
    if shares.min() > 1:
        cycles, size = needed[shares.argmin(), [CYCLES, RAM]]
        cycles = math.ceil(MEAN_CYCLES_MARGIN * math.ceil(cycles))
        what = f"the {count(len(own), 'listed feature')} need" if spec.features else "the cheapest design needs"
        remedy = "list fewer" if spec.features else "use a longer --hop"
        raise InputError(
            f"{what} {cycles:,} cycles a sample, {size:,.0f} bytes and a bit for each feature; "
            f"raise --max-cycles, --max-ram or --total-bits, or {remedy}"
        )
    return np.asarray(costs[np.where(shares > 1, np.inf, np.max(needed / prices.limits, axis=1)).argmin()])


def _feature_prices(
    features: Sequence[WindowFeature], model: CostModel, bits: int, limits: Floats, devices: Sequence[Sequence[int]]
) -> Prices:
    """Price the features with `bits` each. A search that adds thresholds pays for their bits as it goes."""

    def priced(part: Cost, flash: float) -> Floats:
        return cost(flash=flash, cycles=part.cycles, ram=part.ram)

    needs = [with_sources(each.totals) for each in features]
    terms = {term: k for k, term in enumerate(dict.fromkeys(term for own in needs for term in own))}
    places = [terms[term] for own in needs for term in own]
    matrix = sparse.csr_array((np.ones(len(places)), places, np.cumsum([0, *map(len, needs)])))
    units = unit_costs(model.sums, 1 / model.window.hop, windowed=True)
    a_bit = model.of_channel(features[0], 1).cycles - model.of_channel(features[0], 0).cycles
    units = units._replace(depth=cost(cycles=a_bit))
    table = units.channel + units.own_table + units.own_entry + (2**bits - 1) * (units.threshold + units.own_entry)
    own = np.array([priced(model.of_channel(each, bits), feature_flash(each) + table[FLASH]) for each in features])
    own[:, CHANNELS] = 1
    base = priced(model.base, base_flash(model.window) + BANDS + RATIOS + units.base[FLASH])
    base[FLASH] += PACKING_FLASH if model.packing else 0
    of_terms = np.array([priced(model.of_term(term), term_flash(term)) for term in terms])
    return Prices(units, base, own, matrix, of_terms, limits, devices)


def _check_classes(log: Log, cut: Segments, classes: Ints, spec: Spec) -> None:
    logged = np.unique(log.classes[log.counted])
    wanted = logged[logged > 0] if spec.trigger and not spec.anomaly else logged
    if len(lacking := np.setdiff1d(wanted, classes)):
        titles = listing([log.labels.titles[k] for k in lacking], 3)
        if spec.trigger:
            raise InputError(f"nothing in {titles} sets off a trigger; if that is rest, call it idle")
        raise InputError(
            f"no window of {cut.length:,} samples lies mostly in {titles}; "
            "record it for longer, or use a shorter --window"
        )
    if spec.trigger and (missed := int(np.sum(log.classes[missed_stretches(log, cut)] > 0))):
        logger.warning(f"{count(missed, 'event')} did not set off the trigger; `phiq evaluate` counts them as misses")
    if spec.trigger and not spec.anomaly and not np.any(classes == 0):
        logger.warning(
            "no idle row sets off the trigger, so other motion may be taken for an event, and the figures do not "
            "count that; record such motion as idle"
        )
    recordings = [len(np.unique(log.recordings[cut.ends[classes == k]])) for k in wanted]
    alone = [log.labels.names[k] for k, own in zip(wanted, recordings, strict=True) if own == 1]
    if alone and not (spec.anomaly or spec.target):
        logger.warning(
            f"{listing(alone, 4)} {'each have' if alone[1:] else 'has'} only one recording. The design may learn "
            "how the sensor was tilted, and not the class, which would flatter its figures; "
            "mount the sensor afresh, and record each class again"
        )


def _kept(classes: Ints, most: int) -> Ints:
    """Return the indices of the windows to keep: about `most`, in evenly spaced runs, and all of a rare class."""
    rare = np.bincount(classes + 1)[classes + 1] < FEWEST_KEPT
    return np.flatnonzero((np.arange(len(classes)) // RUN % -(-len(classes) // most) == 0) | rare)


def _in_runs(windows: Log, kept: Ints) -> Log:
    """Make each unbroken run of kept windows a recording, so that no rule remembers across a gap."""
    starts = np.r_[True, (np.diff(kept) > 1) | (np.diff(windows.recordings) != 0)]
    paths = tuple(windows.paths[k] for k in windows.recordings[starts]) if windows.paths else ()
    return replace(windows, recordings=np.cumsum(starts) - 1, paths=paths)
