"""Reads each file into a Sheet, with the reader of its format."""

from collections.abc import Collection, Iterable, Iterator
from itertools import groupby

from phiq.core.files import StrPath
from phiq.core.words import key
from phiq.logs.formats.format import Request
from phiq.logs.formats.known import open_log
from phiq.logs.sheet import Sheet
from phiq.logs.text.table import Rows, read_tables


def read_sheets(
    paths: Iterable[StrPath], wanted: Collection[str], labels: Collection[str], window: int | None = None
) -> Iterator[Sheet]:
    """Yield a Sheet for each file.

    `wanted` names columns that the files should have, and `labels` those that may be the label. `window` is the number
    of samples in a window, which a file with one on each line needs.
    """
    request = Request({*map(key, wanted)}, {*map(key, labels)}, window)
    files = (_read(path, request) for path in paths)
    for _, run in groupby(files, lambda each: isinstance(each, Rows) and id(each.layout)):
        alike = list(run)
        yield from (each for each in alike if isinstance(each, Sheet))
        if tables := [each for each in alike if isinstance(each, Rows)]:
            yield from read_tables(tables, labels)


def _read(path: StrPath, request: Request) -> Sheet | Rows:
    kind, file = open_log(path)
    return kind.read(file, request)
