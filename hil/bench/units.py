"""A project's folder of records, and whose record a board may take."""

import hashlib
from functools import cached_property
from importlib.metadata import version
from itertools import count
from pathlib import Path

from phiq.core.errors import InputError
from phiq.core.files import read_bytes, write_text
from phiq.core.formats.calibration import MAX_BYTES, UNIT_PATTERN, Calibration, Firmware, load_calibration
from phiq.core.logs.cells import key
from phiq.core.outputs import refuse_overwrite
from phiq.firmware.project.folder import UNITS, Project
from phiq.firmware.project.manifest import digest
from phiq.hil.bench.fleet import Unit, fleet_csv, summarise

FLEET_FILE = "fleet.csv"
HISTORY = "history"


class WrongUnit(InputError):
    """This board cannot have that serial number. Another may."""


class Units:
    def __init__(self, project: Project) -> None:
        self.project, self.folder = project, project.directory / UNITS

    @cached_property
    def records(self) -> dict[str, Calibration]:
        return {path.stem: load_calibration(path) for path in sorted(self.folder.glob("*.json"))}

    @property
    def _design_hash(self) -> str | None:
        """The one that a record must be for. On a loadable image, a calibration holds for any."""
        return None if self.project.manifest.capacity else self.project.design.hash

    def path(self, unit: str, suffix: str = "json") -> Path:
        return self.folder / f"{unit}.{suffix}"

    def name(self, given: str) -> str:
        if not UNIT_PATTERN.fullmatch(name := given.strip()) or key(name) == HISTORY:
            raise WrongUnit(f"{name!r} cannot name a unit; give --unit up to 16 letters, digits, dots, dashes or _")
        # Where case does not count, SN1 and sn1 would share their files.
        name = next((unit for unit in self.records if key(unit) == key(name)), name)
        refuse_overwrite(self.path(name, "html"), "certificate")
        refuse_overwrite(self.folder / FLEET_FILE, "fleet table")
        return name

    def is_taken(self, unit: str) -> bool:
        """Whether some board has been given this serial number. One that only ever failed has not."""
        earlier = map(load_calibration, (self.folder / HISTORY).glob(f"{unit}-*-replaced.json"))
        return unit in self.records and (
            bool(self.records[unit].stored) or any(each.stored and each.unit == unit for each in earlier)
        )

    def refuse_mix_up(self, unit: str, held: str) -> None:
        """`held` is the serial number that the board has, if any."""
        if key(held) != key(unit) and self.is_taken(unit):
            raise WrongUnit(
                f"unit {unit} already has a record, and this board {f'is {held}' if held else 'has no serial number'}; "
                f"give it a serial number of its own or, if it is to be {unit}, give --force"
            )

    def set_apart(self, record: Calibration, why: str) -> Path:
        stem = f"{record.unit}-{''.join(filter(str.isdigit, record.date[:19]))}"
        names = (self.folder / HISTORY / f"{stem}{f'.{k}' * (k > 1)}-{why}.json" for k in count(1))
        path = next(name for name in names if not name.exists())
        write_text(path, record.model_dump_json(indent=1, exclude_unset=record.format == 1) + "\n")
        return path

    def flags(self, record: Calibration) -> tuple[str, ...]:
        """What would stand out about it in the fleet."""
        others = [each for unit, each in self.records.items() if unit != record.unit]
        return summarise([record, *others], self._design_hash)[0].flags

    def file(self, record: Calibration, certificate: str) -> None:
        if old := self.records.get(record.unit):
            self.set_apart(old, "replaced")
        write_text(self.path(record.unit), record.model_dump_json(indent=1) + "\n")
        write_text(self.path(record.unit, "html"), certificate)
        self.records[record.unit] = record
        self.table()

    def table(self) -> tuple[Unit, ...]:
        """It rewrites the fleet's file."""
        refuse_overwrite(self.folder / FLEET_FILE, "fleet table")
        units = summarise([self.records[unit] for unit in sorted(self.records)], self._design_hash)
        write_text(self.folder / FLEET_FILE, fleet_csv(units))
        return units


def firmware_of(directory: Path, image: Path | None) -> Firmware:
    paths = sorted(path for folder in ("lib", "src") for path in (directory / folder).rglob("*") if path.is_file())
    return Firmware(
        phiq=version("phiq"),
        sources=digest(b"".join(read_bytes(path, MAX_BYTES) for path in paths)),
        image=image and hashlib.sha256(read_bytes(image, MAX_BYTES)).hexdigest(),
    )
