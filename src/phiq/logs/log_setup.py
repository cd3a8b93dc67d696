"""Stores how phiq's logger was set up for a log, in a file beside it, so that the log stays a plain table."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import combinations, islice
from pathlib import Path

from pydantic import Field, field_validator

from phiq.core.errors import InputError
from phiq.core.files import StrPath, read_value, write_text
from phiq.core.frozen import Frozen
from phiq.core.model.sensors import Sensor, SensorName
from phiq.core.model.setup import AdcBits, Period

SUFFIX = ".setup"


class LogSetup(Frozen):
    period_ms: Period
    adc_bits: AdcBits | None = None
    """The width of the ADC codes of the logger's pins, if it reads any."""
    sensors: dict[SensorName, Sensor] = Field(default_factory=dict)
    from_spec: tuple[SensorName, ...] = ()
    """The sensors whose library or calls were in the user's spec, which must be given again."""

    @field_validator("sensors")
    @classmethod
    def _without_code(cls, sensors: dict[str, Sensor]) -> dict[str, Sensor]:
        """Refuse library calls: a set-up comes with a log or from a port, and neither may choose what is compiled."""
        if any(each.calls for each in sensors.values()):
            raise ValueError("only a spec may name a library or its calls")
        return sensors

    @property
    def text(self) -> str:
        return self.model_dump_json(exclude_defaults=True)

    def difference(self, other: "LogSetup") -> str | None:
        """Describe a setting that makes the two set-ups' readings differ, if any. Addresses and pins do not count."""
        if self.adc_bits and other.adc_bits and self.adc_bits != other.adc_bits:
            return f"ADC codes of {self.adc_bits} and of {other.adc_bits} bits"
        for name in sorted(self.sensors.keys() & other.sensors.keys()):
            ours, theirs = ({**dict(each.sensors[name]), **each.sensors[name].settings} for each in (self, other))
            for key in ours:
                if key not in ("address", "pin", "settings", "description") and ours[key] != theirs.get(key):
                    return f"{name} with {key} = {ours[key]} and {theirs.get(key)}"
        return None


class _Kept(Frozen):
    setup: LogSetup
    first_row: str
    """The log's first row, which tells it from a later log of the same name."""


def first_row(log: StrPath) -> str:
    return _line(log, 1)


def _line(log: StrPath, number: int) -> str:
    if not Path(log).is_file():
        return ""
    with suppress(OSError), Path(log).open(encoding="utf-8", errors="replace") as file:
        return "".join(islice(file, number, number + 1)).strip()
    return ""


def keep_setup(log: StrPath, setup: LogSetup) -> None:
    kept = _Kept(setup=setup, first_row=first_row(log))
    write_text(f"{log}{SUFFIX}", kept.model_dump_json(indent=2, exclude_defaults=True) + "\n")


def kept_setup(log: StrPath) -> LogSetup | None:
    if not (beside := Path(f"{log}{SUFFIX}")).is_file():
        return None
    kept = read_value(_Kept, beside, 1 << 20, "delete it, and give adc_bits or [sensor.NAME] in the spec")
    row, header = first_row(log), _line(log, 0)
    # Only phiq's logger names columns so, and such a log is the same one after it is trimmed or saved again.
    has_its_columns = row and any(f"{name}." in header for name in kept.setup.sensors)
    return kept.setup if kept.first_row == row or has_its_columns else None


def setups_of(logs: Sequence[StrPath]) -> list[LogSetup]:
    """Return the distinct set-ups that are stored beside the logs, or raise InputError if they disagree."""
    found = {str(log): setup for log in dict.fromkeys(logs) if (setup := kept_setup(log))}
    distinct = {setup.text: (log, setup) for log, setup in found.items()}.values()
    for (first, ours), (second, theirs) in combinations(distinct, 2):
        if difference := ours.difference(theirs):
            raise InputError(f"{first} and {second} were recorded with {difference}; design from logs of one set-up")
    return [setup for _, setup in distinct]


def width_of(logs: Sequence[StrPath]) -> int | None:
    """Return the ADC width in bits that is stored beside any of the logs, or None."""
    return next((setup.adc_bits for setup in setups_of(logs) if setup.adc_bits), None)
