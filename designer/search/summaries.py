"""Vector quantization: a node scores its own channels, and that score is quantized to the symbol that it sends."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from phiq.core import reference
from phiq.core.model.design import Design
from phiq.core.model.features import Summary
from phiq.core.model.fusion import Fusion, Table
from phiq.core.model.inputs import Input
from phiq.designer.problem.options import NodeLimits, SearchOptions
from phiq.designer.problem.sample import ArrayQuantizer, Sample
from phiq.designer.search.growth import TABLE_ENTRIES
from phiq.designer.search.joint import PAIRS, JointSearch
from phiq.designer.search.quantizers import design_alone
from phiq.designer.search.refinement import final_table
from phiq.designer.search.rounding import TIE, channels_of, merged
from phiq.designer.search.scores import Model

ATOMS, SWEEPS = 256, 4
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
    quantizers = {c: q for c, q in model.quantizers.items() if c in node.channels}
    own = Model(quantizers, {scope: table for scope, table in model.tables.items() if scope[0] in quantizers})
    tables, columns = merged(own)[0], sorted(quantizers)
    peaks = [np.abs(table).max() + TIE for table in tables.values()]
    scale = min(127 / max(peaks), (HIGHEST / 2 - len(peaks)) / sum(peaks))
    whole = [
        Table(channels=map(columns.index, scope), scores=np.rint(table * scale).astype(int).ravel().tolist())
        for scope, table in tables.items()
    ]
    fusion = Fusion(bias=[-sum(min(table.scores) for table in whole)], tables=whole)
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


def _person_by_person(
    rows: Sample, columns: Sequence[int], start: Mapping[int, ArrayQuantizer], options: SearchOptions, ridge: float
) -> JointSearch:
    levels, search = options.levels, JointSearch(rows, Model.unscored(start), options.loss, ridge)
    search.refit()
    for _ in range(SWEEPS if options.loss.fits_scores and len(search.quantizers) > 1 else 0):
        for c in columns:
            search.put(c, *search.choices(c, rows.atoms(c, ATOMS), levels[c], levels[c]).best(levels[c])[:2])
        search.refit()
    return search


def quantize_scores(
    rows: Sample, columns: Sequence[int], others: Mapping[int, ArrayQuantizer], options: SearchOptions, ridge: float
) -> Model:
    """Fit the thresholds on each node's score and the fusion centre's scores in turn. `others` stay fixed."""
    levels, loss = options.levels, options.loss
    starts = [{c: design_alone(rows, c, loss.cell_risk, levels[c], levels[c], ATOMS) for c in columns}]
    if loss.fits_scores:  # a score that says little alone may say much beside another
        starts.append({c: ArrayQuantizer.of(rows.atoms(c, levels[c]).cuts[: levels[c] - 1]) for c in columns})
    ends = [_person_by_person(rows, columns, {**others, **start}, options, ridge) for start in starts]
    search = min(ends, key=lambda end: end.fitter.objective(end.model, ridge)) if ends[1:] else ends[0]
    if options.fusion != "additive" and search.add_pairs(PAIRS) and loss.fits_scores:
        for _ in range(SWEEPS):
            for c in search.quantizers.keys() & columns:
                search.shift(c, ATOMS)
            search.refit()
    found = search.quantizers
    joined = tuple(sorted(found)) in search.tables
    small = options.fusion == "auto" and math.prod(q.levels for q in found.values()) <= TABLE_ENTRIES["auto"]
    # With few symbols, a smooth loss leaves cells that are near a tie, and one table can do without them.
    if not others and (joined or small) and (cut := final_table(rows, options, found)) is not found:
        return Model.unscored(cut, table=True)
    return search.model
