"""A source made of SCPI instruments, through PyVISA. A TOML file says what to send for each channel."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import cache, partial
from typing import Annotated, Any

from pydantic import Field, ValidationError

from phiq.core.errors import DeviceError, InputError, first_fault
from phiq.core.files import StrPath
from phiq.core.formats.spec_file import read_toml
from phiq.core.frozen import Frozen
from phiq.core.words import key, listing
from phiq.hil.targets.rig import Source


class Output(Frozen):
    """The SCPI commands that drive one channel. The instrument's value = reading * gain + offset."""

    resource: str
    start: tuple[str, ...] = ()
    set: Annotated[str, Field(pattern=r"\{value\}")]
    read: str | None = None
    stop: tuple[str, ...] = ()
    gain: float = 1
    offset: float = 0
    settle_ms: float = Field(default=200, ge=0, le=3.6e6)


class Rig(Frozen):
    library: str = ""
    """PyVISA's name for the VISA library, such as "@py"."""
    channel: dict[str, Output]


@contextmanager
def scpi_source(path: StrPath) -> Iterator[Source]:
    """Yield a Source that drives the instruments in a TOML file.

    Each instrument is opened when it is first needed, and is sent `stop` at the end, even after an error.
    """
    try:
        rig = Rig.model_validate(read_toml(path))
    except ValidationError as error:
        raise InputError(f"{path}: {first_fault(error)}; docs/calibration.md lists the keys") from error
    if flat := [name for name, output in rig.channel.items() if not output.gain]:
        raise InputError(f"{path}: the gain of {listing(flat)} is 0; give the instrument's value for one unit")
    try:
        import pyvisa

        manager = pyvisa.ResourceManager(rig.library)
    except ImportError as error:
        raise DeviceError(f"{path}: a SCPI source needs PyVISA; install phiq[scpi]") from error
    except Exception as error:  # each backend raises its own exception types
        raise DeviceError(f"{path}: PyVISA found no VISA library ({error}); install one, or pyvisa-py") from error
    outputs = {key(name): output for name, output in rig.channel.items()}
    opened = cache(partial(manager.open_resource, read_termination="\n", write_termination="\n"))

    def stop(instrument: Any, output: Output) -> None:
        try:
            for command in output.stop:
                instrument.write(command)
        except (pyvisa.Error, OSError) as error:
            raise DeviceError(
                f"{path}: {output.resource} did not take `stop` ({error}); switch it off by hand"
            ) from error

    @cache
    def started(output: Output) -> Any:
        instrument: Any = opened(output.resource)
        ending.callback(stop, instrument, output)
        for command in output.start:
            instrument.write(command)
        return instrument

    def source(channel: str, reference: float) -> float | None:
        if (output := outputs.get(key(channel))) is None:
            raise LookupError(f"{path} has no [channel.{channel}]")
        instrument = started(output)
        instrument.write(output.set.replace("{value}", f"{reference * output.gain + output.offset:.9g}"))
        # An instrument that refuses a command says nothing, and the unit would take the blame.
        if int((said := instrument.query("SYST:ERR?")).partition(",")[0]):
            raise ValueError(f"{output.resource} said {said}")
        time.sleep(output.settle_ms / 1000)
        return (float(instrument.query(output.read)) - output.offset) / output.gain if output.read else None

    with closing(manager), ExitStack() as ending:
        yield source
