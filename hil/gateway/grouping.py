"""Which site a device is in: from a table, or from a pattern in its name."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from phiq.core.errors import InputError
from phiq.core.files import StrPath
from phiq.core.words import key
from phiq.hil.gateway.sites import LONGEST_NAME, MOST_SITES
from phiq.logs.cells import unescaped

SITE = "{site}"
_DEVICE_COLUMN = re.compile(r"(end)?devices?(id|eui|name)?|(dev)?(id|eui)|port|topic")
_SITE_COLUMN = re.compile(r"sites?(id|name)?")
# Neither wildcard matches a slash, so that a pattern for a device's id cannot match a part of its topic.
_WILDCARDS = {"*": "[^/]*", SITE: "(?P<site>[^/]+)"}
_SPACED_EUI = re.compile(r"[0-9a-f]{2}(?:[ :-][0-9a-f]{2}){7}")


def _compiled(pattern: str) -> re.Pattern[str]:
    pieces = re.split(r"(\*|\{site\})", pattern)
    return re.compile("".join(_WILDCARDS.get(piece) or re.escape(piece) for piece in pieces), re.IGNORECASE)


def _device_key(name: str) -> str:
    return re.sub("[ :-]", "", plain) if _SPACED_EUI.fullmatch(plain := key(name)) else plain


def _columns(cells: Sequence[str], kind: re.Pattern[str]) -> list[int]:
    return [place for place, cell in enumerate(cells) if kind.fullmatch(re.sub(r"[\W_]", "", key(cell)))]


def _read_table(path: StrPath) -> Iterator[tuple[str, str, str]]:
    """Yield each row's location in the file, device and site. The table has no numbers, so its header is sought."""
    from phiq.logs.files.sources import read_log_text
    from phiq.logs.text.layout import SEPARATORS, split  # these load pandas, which is slow to start

    lines = read_log_text(path).split("\n")
    headers = [
        (at, separator, devices, sites[0], len(cells))
        for separator in SEPARATORS
        for at, line in enumerate(lines[:100])
        if (devices := _columns(cells := split(line, separator), _DEVICE_COLUMN))
        and (sites := _columns(cells, _SITE_COLUMN))
    ]
    if not headers:
        raise InputError(f"{path}: no header names the columns device and site; put the line device,site at the top")
    # Spaces also separate the words of a title, so other separators are preferred.
    start, separator, devices, site, width = min(
        headers, key=lambda each: (each[1] == " ", each[4] if each[1] == " " else 0)
    )
    for number, line in enumerate(lines[start + 1 :], start + 2):
        cells = [unescaped(cell.strip()) for cell in split(line, separator)] + [""] * width
        if line.lstrip().startswith("#") or key(line) == key(lines[start]):
            continue
        if any(cells[width:]):
            raise InputError(f"{path}, line {number}: more cells than the header has; quote a name with {separator!r}")
        yield from ((f"{path}, line {number}", cells[k], cells[site]) for k in devices if cells[k] and cells[site])


class Grouping:
    """Maps devices to sites. A device's row in the table takes precedence over the pattern."""

    def __init__(self, table: StrPath | Mapping[str, str] | None, pattern: str | None) -> None:
        if pattern is not None and pattern.count(SITE) != 1:
            raise InputError(f"--site-pattern {pattern!r} needs {SITE} in it once; for hall-door, give '{SITE}-*'")
        if pattern is not None and {"+", "#"} & set(pattern.split("/")):
            raise InputError(f"--site-pattern {pattern!r} has an MQTT wildcard; write * for each level")
        self._pattern = None if pattern is None else _compiled(pattern)
        self._rows: dict[str, str] = {}
        self.sites: dict[str, str] = {}
        """The table's site names, as first spelt, by their normalised keys."""
        if isinstance(table, Mapping):
            self._add(("sites", str(device), str(site).strip()) for device, site in table.items())
        elif table is not None:
            self._add(_read_table(table))
        if table is not None and not self._rows:
            where = "sites" if isinstance(table, Mapping) else table
            raise InputError(f"{where}: it puts no device in a site; give a row for each, such as hall-door,hall")

    def _add(self, rows: Iterable[tuple[str, str, str]]) -> None:
        for place, device, spelt in rows:
            if not 0 < len(spelt) <= LONGEST_NAME:
                raise InputError(f"{place}: a site's name needs 1 to {LONGEST_NAME} characters; rename it")
            if "*" in device or SITE in device:
                raise InputError(f"{place}: {device!r} is a pattern; list each device, or use --site-pattern")
            site = self.sites.setdefault(key(spelt), spelt)
            if (first := self._rows.setdefault(_device_key(device), site)) != site:
                raise InputError(f"{place}: {device!r} is in both {first!r} and {site!r}; keep one of its rows")
            if len(self.sites) > MOST_SITES:
                raise InputError(f"{place}: over the limit of {MOST_SITES:,} sites; share them among several runs")

    def locate(self, names: Sequence[str]) -> str | None:
        for name in map(_device_key, names):
            if name in self._rows:
                return self._rows[name]
        found = filter(None, map(self._pattern.fullmatch, names)) if self._pattern else ()
        return next((each["site"] for each in found), None)
