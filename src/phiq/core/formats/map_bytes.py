"""An estimator's maps as the bytes that the C walks, in flash or in a record. docs/protocol.md has the layout."""

import struct
from collections.abc import Iterator, Sequence

from phiq.core.model.design import Design
from phiq.core.model.maps import Axis, Map, maps_of

END, CURVE, ROWS, COLUMNS = range(4)


def map_lines(design: Design, slope_bytes: int) -> Iterator[tuple[bytes, str]]:
    """Yield the maps' bytes a few at a time, each with what they mean. `design` has no window."""
    for each in maps_of(design):
        if len(each.axes) == 1:
            yield from _axis(design, CURVE, each.axes[0], each.entries.tolist(), each.slopes, slope_bytes)
        else:
            yield from _grid(design, each, slope_bytes)
    yield bytes([END]), "the end"


def _axis(
    design: Design, kind: int, axis: Axis, bases: Sequence[int], slopes: Sequence[int], slope_bytes: int
) -> Iterator[tuple[bytes, str]]:
    channel, codes = design.channels[axis.channel], design.code_type
    title = {CURVE: "a curve over", ROWS: "a grid's rows, by", COLUMNS: "its columns, by"}[kind]
    yield bytes([kind, axis.channel, len(slopes)]), f"{title} {channel.name}"
    for k, base in enumerate(bases):
        data, place = struct.pack("<H", base & 0xFFFF), "with no reading"
        if k < len(axis.points):
            data = axis.points[k].to_bytes(codes.size, "little", signed=codes.signed) + data
            place = f"at code {axis.points[k]}"
        if k < len(slopes):
            data += slopes[k].to_bytes(slope_bytes, "little", signed=True)
        yield data, f"{base} {place}" if kind == CURVE else place


def _grid(design: Design, grid: Map, slope_bytes: int) -> Iterator[tuple[bytes, str]]:
    """Yield a grid's two axes, whose bases add up to an entry's offset in bytes, and then its entries."""
    rows, columns = grid.entries.shape
    for kind, axis, bases in zip(
        (ROWS, COLUMNS), grid.axes, (range(0, 2 * rows * columns, 2 * columns), range(0, 2 * columns, 2)), strict=True
    ):
        yield from _axis(design, kind, axis, bases, axis.reciprocals, slope_bytes)
    yield struct.pack("<HH", 2 * columns, 2 * rows * columns), f"{rows} rows of {columns} entries"
    for row in grid.entries:
        yield row.astype("<i2").tobytes(), " ".join(map(str, row))
