"""Vector quantization: a node scores its own channels, and that score is quantized to the symbol that it sends."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations

import numpy as np

from phiq.core import reference
from phiq.core.model.design import Design
from phiq.core.model.features import Summary
from phiq.core.model.fusion import Fusion
from phiq.core.model.inputs import Input
from phiq.designer.problem.options import PAIRS, NodeLimits, SearchOptions
from phiq.designer.problem.sample import Sample
from phiq.designer.search.candidates import quantiles
from phiq.designer.search.exact import design_alone, design_table
from phiq.designer.search.fit import Fit
from phiq.designer.search.model import Model, whole
from phiq.designer.search.refinement import moved, with_fewest_errors
from phiq.designer.search.rounding import TIE, channels_of, merged, table_of

ATOMS = 256
SMALL_TABLE = 256  # entries
HIGHEST = 32_000  # a score then fits 16 bits, and lies below any code for no reading


@dataclass(frozen=True)
class NodeScore:
    node: str
    design: Design
    """The design that computes the node's score."""
    columns: list[int]
    """The sample's column for each of that design's channels. The score takes the place of the first."""

    @property
    def feature(self) -> Summary:
        return Summary(node=self.node, channels=self.design.channels, fusion=self.design.fusion)


def node_score(model: Model, node: NodeLimits, inputs: Sequence[Input]) -> NodeScore:
    """Round a node's part of a model of all channels to a score, which thus adds what other nodes cannot see.

    The score's table entries are bytes, and its values count up from 0.
    """
    own = model.with_quantizers({c: q for c, q in model.quantizers.items() if c in node.channels})
    tables, columns = merged(own)[0], sorted(own.quantizers)
    peaks = [np.abs(table).max() + TIE for table in tables.values()]
    scale = min(127 / max(peaks), (HIGHEST / 2 - len(peaks)) / sum(peaks))
    rounded = [table_of(own, scope, np.rint(table * scale)) for scope, table in tables.items()]
    fusion = Fusion(bias=[-sum(min(table.scores) for table in rounded)], tables=rounded)
    return NodeScore(node.name, Design(name="draft", channels=channels_of(own, inputs), fusion=fusion), columns)


def summarised(sample: Sample, scores: Mapping[int, NodeScore]) -> Sample:
    """Return the rows with each node's score in its column. A score is missing where all the node's readings are."""
    if not scores:
        return sample
    rows = sample.rows(np.arange(len(sample)))
    for column, each in scores.items():
        code = each.design.channels[0].scale.ceiling
        codes = np.minimum(sample.codes[:, each.columns], code - 1)
        if sample.missing is not None and rows.missing is not None:
            rows.missing[:, column] = (empty := sample.missing[:, each.columns]).all(axis=1)
            codes[empty & ~rows.missing[:, [column]]] = code  # a row with no readings keeps its placeholders
        rows.codes[:, column] = reference.summary(each.design, codes)
    return rows


def at_the_centre(options: SearchOptions, scores: Mapping[int, NodeScore]) -> SearchOptions:
    """Return the options as the fusion centre sees them, with one channel for each node that sends a score."""
    levels, noise, nodes = list(options.levels), list(options.noise), list(options.nodes)
    for k, node in enumerate(nodes):
        if node.send_bits:
            [column] = scores.keys() & node.channels
            levels[column], noise[column] = 1 << node.send_bits, 0
            nodes[k] = replace(node, channels=(column,), send_bits=None)
    return replace(options, levels=tuple(levels), noise=tuple(noise), nodes=tuple(nodes))


def quantize_scores(rows: Sample, columns: Sequence[int], others: Model, options: SearchOptions) -> Model:
    """Fit the thresholds on each node's score and the fusion centre's scores in turn, beside the model `others`."""
    levels, loss, ridge = options.levels, options.loss, options.usual_ridge
    starts = [{c: design_alone(rows, c, loss.least_risk, levels[c], levels[c], ATOMS) for c in columns}]
    if loss.fits_scores:  # a score that says little alone may say much beside another
        starts.append({c: quantiles(rows, c, levels[c]) for c in columns})
    ends = [_joined(others.with_quantizers({**others.quantizers, **start}), columns, options) for start in starts]
    if loss.fits_scores:
        ends = [moved(rows, moved(rows, each, options, ridge), options, ridge) for each in ends]
    model = min(ends, key=lambda end: (fit := Fit(rows, end, loss)).objective(fit.newton(ridge), ridge))
    if others.quantizers or (len(columns) > 1 and whole(*model.quantizers) not in model.joint):
        return model
    # With few symbols, a smooth loss leaves cells that are near a tie, and one table can do without them.
    search = partial(design_table, rows, model.quantizers, {c: levels[c] for c in columns})
    return model.with_quantizers(with_fewest_errors(rows, options, search, search(loss.least_risk)))


def _joined(model: Model, columns: Sequence[int], options: SearchOptions) -> Model:
    """Add joint tables for the nodes' scores: one over every channel if that is small, or else one for each pair."""
    every = whole(*model.quantizers)
    if options.fusion == "table" or (options.fusion == "auto" and model.size(every) <= SMALL_TABLE):
        return model.with_joint([every])
    pairs = [whole(*pair) for pair in combinations(model.quantizers, 2) if not set(pair).isdisjoint(columns)]
    return model.with_joint([*model.joint, *pairs]) if options.order > 1 and len(pairs) <= PAIRS else model
