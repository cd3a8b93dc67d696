"""The options of a calibration station, checked against the project and completed from its spec."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields

from phiq.core.errors import InputError
from phiq.core.files import StrPath
from phiq.core.formats.calibration import Method, check_calibrates
from phiq.core.formats.spec_file import load_spec
from phiq.core.model.limits import Limits
from phiq.core.model.provenance import refuse_useless
from phiq.firmware.project.folder import Project
from phiq.firmware.toolchain.pio import Toolchain
from phiq.hil.bench.flashing import wants_lock
from phiq.hil.bench.measuring import Prompt
from phiq.hil.targets.rig import Source

Points = StrPath | Mapping[str, Sequence[float]]
Uncertainty = float | str | Mapping[str, float]


@dataclass(frozen=True)
class Options:
    """The keywords of `phiq.calibrate`, which describes them."""

    port: str | None = None
    points: Points | None = None
    source: Source | StrPath | None = None
    prompt: Prompt | None = None
    method: Method = "linear"
    skip: Sequence[str] = ()
    samples: int = 32
    reference: str = ""
    conditions: str = ""
    toolchain: Toolchain | None = None
    checks: Points | None = None
    spec: StrPath | None = None
    uncertainty: Uncertainty | None = None
    operator: str | None = None
    station: str | None = None
    valid_days: int = 365
    force: bool = False
    replace: bool = False
    lock: bool | None = None
    zero: bool = False

    def check(self, project: Project) -> None:
        """Refuse a project that cannot be calibrated in this way, and values that are out of range."""
        directory, board = project.directory, project.board
        if project.manifest.capacity and not (self.port or board.emulates_store):
            raise InputError(f"{directory}: no emulator can write the store of {board.name}; give a --port")
        check_calibrates(project.built_in)
        if project.built_in.corrects_inputs and not (project.has_store and (self.port or board.emulates_store)):
            raise InputError(
                f"{directory}: an estimator or a window needs a store for its calibration; `phiq generate` it with "
                "--calibration for a board that has one, and give a --port unless that is emulated"
            )
        if board.emulates_store and not project.manifest.calibration:
            raise InputError(
                f"{directory}: it has no room for a calibration; `phiq generate` it with --calibration, and flash it"
            )
        if self.method not in ("linear", "piecewise") or not 1 <= self.samples <= 10_000:
            raise InputError("--method is linear or piecewise, and --samples from 1 to 10,000")
        if not 1 <= self.valid_days <= 36_500:
            raise InputError("--valid-days is from 1 to 36,500")
        if self.zero and (self.method, self.valid_days) != (Options.method, Options.valid_days):
            raise InputError("--zero keeps the unit's method and its due date; leave out --method and --valid-days")
        if self.source and self.points is None and not self.zero:
            raise InputError("a source needs the references to go to; give them with --points")

    def refuse_all_but(self, used: Sequence[str], reason: str) -> None:
        """Refuse any option that was given, other than those that are `used` and those that reach a device."""
        for each in fields(self):
            if each.name not in (*used, "port", "prompt", "toolchain") and getattr(self, each.name) != each.default:
                raise InputError(f"{reason}; leave out --{each.name.replace('_', '-')}")

    def limits_and_lock(self, project: Project, ships: bool) -> tuple[Limits, bool | None]:
        """Return the limits that units must meet, and whether to lock them, which is None if nobody said.

        Raises InputError for a spec that gives neither. If the run `ships` units, it also refuses a useless design.
        """
        design, stated = project.built_in, load_spec(self.spec, {})
        if ships:  # a spec's force, unlike the flag, leaves the serial numbers guarded
            refuse_useless(project.design.made, self.force or stated.force)
        if self.spec is not None and stated.limits is None and stated.lock is None and not (ships and stated.force):
            raise InputError(f"{self.spec}: it has no [limits] and no lock; add them, or leave out --spec")
        if stated.limits is not None:
            stated.limits.check_names(
                [*(each.name for each in design.inputs), *(design.made.unused if design.made else ())]
            )
        lock = wants_lock(project, stated.lock if self.lock is None else self.lock, ships or None)
        return stated.limits or design.setup.limits or Limits(), lock
