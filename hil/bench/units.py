"""A project's folder of calibration records, and the rules for giving a board a serial number."""

import hashlib
from datetime import datetime
from functools import cached_property
from importlib.metadata import version
from itertools import count
from pathlib import Path

from phiq.core.errors import InputError
from phiq.core.files import read_bytes, write_text
from phiq.core.formats.calibration import MAX_BYTES, UNIT_PATTERN, Calibration, Firmware, load_calibration
from phiq.core.outputs import refuse_overwrite
from phiq.core.words import key
from phiq.firmware.project.folder import UNITS, Project
from phiq.firmware.project.manifest import digest
from phiq.hil.bench.fleet import Unit, fleet_csv, summarise

FLEET_FILE = "fleet.csv"
HISTORY = "history"


class WrongUnit(InputError):
    """This board cannot have that serial number, though another board may."""


class Units:
    def __init__(self, project: Project) -> None:
        self.folder = project.directory / UNITS
        self._design_hash = None if project.manifest.capacity else project.design.hash
        """The design hash that a record must have. None for a loadable image, where a calibration suits any design."""

    @cached_property
    def records(self) -> dict[str, Calibration]:
        return {path.stem: load_calibration(path) for path in sorted(self.folder.glob("*.json"))}

    @property
    def unfinished(self) -> dict[str, tuple[Path, Calibration]]:
        """Each unit whose last calibration was cut off while it was stored or checked, with the draft of its record."""
        paths = sorted((self.folder / HISTORY).glob("*-unfinished.json"))
        drafts = sorted(((path, load_calibration(path)) for path in paths), key=lambda each: _time(each[1]))
        return {
            draft.unit: (path, draft)
            for path, draft in drafts
            if draft.unit not in self.records or _time(draft) >= _time(self.records[draft.unit])
        }

    def path(self, unit: str, suffix: str = "json") -> Path:
        return self.folder / f"{unit}.{suffix}"

    def name(self, given: str) -> str:
        if not UNIT_PATTERN.fullmatch(name := given.strip()) or key(name) == HISTORY:
            raise WrongUnit(f"{name!r} cannot name a unit; give --unit up to 16 letters, digits, dots, dashes or _")
        # On a file system that ignores case, SN1 and sn1 would share their files.
        name = next((unit for unit in (*self.records, *self.unfinished) if key(unit) == key(name)), name)
        refuse_overwrite(self.path(name, "html"), "certificate")
        refuse_overwrite(self.folder / FLEET_FILE, "fleet table")
        return name

    def is_taken(self, unit: str) -> bool:
        """Whether some board has, or may have, this serial number. One that only ever failed does not."""
        if unit not in self.records:
            return unit in self.unfinished
        earlier = [*self._in_history(unit, "replaced").values(), self.records[unit]]
        cut_off = self._in_history(unit, "unfinished") | self._in_history(unit, "interrupted")
        return bool(cut_off) or any(each.stored for each in earlier)

    def ever_stored(self, unit: str) -> list[Calibration]:
        """Return each record that the unit has held, or may have held, from the latest back."""
        filed = [*self._in_history(unit, "replaced").values(), *filter(None, [self.records.get(unit)])]
        drafts = self._in_history(unit, "unfinished").values()
        return sorted([*(each for each in filed if each.stored), *drafts], key=_time)[::-1]

    def _in_history(self, unit: str, why: str) -> dict[Path, Calibration]:
        paths = sorted((self.folder / HISTORY).glob(f"{unit}-*-{why}.json"))
        found = {path: load_calibration(path) for path in paths}
        return {path: record for path, record in found.items() if record.unit == unit}

    def refuse_mix_up(self, unit: str, held: str) -> None:
        """Refuse a serial number that belongs to another board. `held` is the one that this board has, if any."""
        if key(held) != key(unit) and self.is_taken(unit):
            record = "an unfinished record" if unit in self.unfinished else "a record"
            raise WrongUnit(
                f"unit {unit} already has {record}, and this board {f'is {held}' if held else 'has no serial number'}; "
                f"give it a serial number of its own or, if it is to be {unit}, give --force"
            )

    def archive(self, record: Calibration, why: str) -> Path:
        """Save a record in the history folder, under a new name that ends with `why`. Returns its path."""
        stem = f"{record.unit}-{''.join(filter(str.isdigit, record.date[:19]))}"
        names = (self.folder / HISTORY / f"{stem}{f'.{k}' if k > 1 else ''}-{why}.json" for k in count(1))
        path = next(name for name in names if not name.exists())
        write_text(path, record.model_dump_json(indent=1, exclude_unset=record.format == 1) + "\n")
        return path

    def flags(self, record: Calibration) -> tuple[str, ...]:
        """Return the flags, such as outliers, that this record would get in the fleet table."""
        others = [each for unit, each in self.records.items() if unit != record.unit]
        return summarise([record, *others], self._design_hash)[0].flags

    def file(self, record: Calibration, certificate: str, draft: Path | None = None) -> None:
        """Save a record and its certificate, and update the fleet table. `draft` is the record's unfinished file."""
        if old := self.records.get(record.unit):
            self.archive(old, "replaced")
        write_text(self.path(record.unit), record.model_dump_json(indent=1) + "\n")
        write_text(self.path(record.unit, "html"), certificate)
        self.records[record.unit] = record
        for path, unfinished in self._in_history(record.unit, "unfinished").items():
            if path != draft:
                self.archive(unfinished, "interrupted")
            path.unlink()
        self.table()

    def table(self) -> tuple[Unit, ...]:
        """Rewrite the fleet table's file, and return its rows."""
        refuse_overwrite(self.folder / FLEET_FILE, "fleet table")
        drafts = {
            unit: draft.replace(due=None, failures=[f"it was cut off; calibrate it again with --points {path}"])
            for unit, (path, draft) in self.unfinished.items()
        }
        records = self.records | drafts
        units = summarise([records[unit] for unit in sorted(records)], self._design_hash, drafts)
        write_text(self.folder / FLEET_FILE, fleet_csv(units))
        return units


def _time(record: Calibration) -> float:
    return datetime.fromisoformat(record.date).timestamp()


def firmware_of(directory: Path, image: Path | None) -> Firmware:
    paths = sorted(path for folder in ("lib", "src") for path in (directory / folder).rglob("*") if path.is_file())
    return Firmware(
        phiq=version("phiq"),
        sources=digest(b"".join(read_bytes(path, MAX_BYTES) for path in paths)),
        image=image and hashlib.sha256(read_bytes(image, MAX_BYTES)).hexdigest(),
    )
