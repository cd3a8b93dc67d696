"""Checks, without labels, whether a design's sensors still read as they did."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from phiq.api.evaluation import read_joined
from phiq.core.arrays import Ints
from phiq.core.errors import InputError
from phiq.core.files import StrPath, as_paths
from phiq.core.formats.calibration import UNIT_PATTERN, load_calibration
from phiq.core.formats.design_file import as_design
from phiq.core.formats.fits import Fit, fit_for
from phiq.core.log import Log
from phiq.core.model.design import Design
from phiq.core.model.program import program_of
from phiq.core.reference.drift import RECENT, STRETCH, Tally, edges_of, final_decisions, remembered
from phiq.core.reference.windowing import per_decision
from phiq.designer.assessment.drift import Finding, endless_alarm, findings, strayed
from phiq.firmware.project.folder import UNITS, Project, open_project
from phiq.hil.bench.counts import read_tally
from phiq.hil.curves import unit_fits
from phiq.hil.targets.target import Target
from phiq.hil.transport import store
from phiq.hil.transport.device import Device
from phiq.wording.nouns import nouns

FEWEST_ROWS = 20


@dataclass(frozen=True)
class Share:
    """How often one decision is made."""

    decision: str
    now: float
    designed: float
    """The decision's share of the design's own log."""


@dataclass(frozen=True)
class Drift:
    passed: bool
    rows: int
    findings: tuple[Finding, ...]
    shares: tuple[Share, ...] = ()
    """Empty for a node's counts, which are of its readings alone."""


def drift(design: Design | StrPath, logs: StrPath | Sequence[StrPath] = (), *, port: str | None = None) -> Drift:
    """Name each channel that has shifted, stuck or left its range, in unlabelled logs or in a node's own counts.

    For a calibrated unit at `port`, `design` must be its project's folder.
    """
    if bool(as_paths(logs)) == bool(port):
        raise InputError(
            f"give a log, or the --port of a node that was generated with --drift{', not both' if port else ''}"
        )
    project = None
    if port and not isinstance(design, Design) and Path(design).is_dir():
        project = open_project(design, "drift --port")
    remembered((design := as_design(design)).unsummarised)
    if not port:
        return _in_logs(design, *read_joined(design, logs, labelled=False, incomplete=True))
    with Target(project or program_of(design), port, None).connect(any_unit=bool(project)) as device:
        fits = _fits(device, project)
        tallies = [read_tally(device, k, fit_for(each, fits)) for k, each in enumerate(design.inputs)]
    rows = _rows(tallies, "readings", "let it run longer, and see that opening its port does not reset it")
    found = _by_channel(design, [tallies], min(rows, STRETCH))
    return Drift(not found, rows, tuple(found.values()))


def _rows(tallies: Sequence[Tally], step: str, remedy: str) -> int:
    if (rows := max(each.rows for each in tallies)) < FEWEST_ROWS:
        raise InputError(f"{rows} {step} are too few to tell; {remedy}")
    return rows


def _in_logs(design: Design, sampled: Log, samples: Ints) -> Drift:
    sensed, log, codes = per_decision(design.unsummarised, sampled, samples)
    present = ~np.isnan(log.readings)
    columns = list(zip(codes.T, present.T, edges_of(sensed), strict=True))
    starts = (0, -RECENT) if len(codes) > RECENT else (0,)  # or a long log would hide a late fault
    views = [[Tally.of(own[at:][kept[at:]], edges) for own, kept, edges in columns] for at in starts]
    rows = _rows(views[0], f"{nouns(design).reading}s", "log more")
    found, whole = _by_channel(sensed, views, min(rows, RECENT)), present.all(axis=1)
    decisions = final_decisions(design, sampled, samples)
    shares = _shares(design, decisions if design.no_reading is not None else decisions[whole])
    others = strayed(sensed, codes[whole], decisions[whole])
    if shares and len(samples) >= STRETCH:
        others += endless_alarm(design, *np.transpose([(each.now, each.designed) for each in shares]))
    found |= {each.channel: each for each in others if each.channel not in found}
    blame = _dead_inputs(design, samples)
    return Drift(not found, rows, tuple(dict.fromkeys(blame.get(name, each) for name, each in found.items())), shares)


def _by_channel(design: Design, views: Sequence[Sequence[Tally]], latest: int) -> dict[str, Finding]:
    """Return the drift findings by channel name.

    Each view has a tally for each channel. The last view should have about `latest` rows.
    """
    # The end of a long log may stray as far as any stretch of the design's log did, or that log would itself fail.
    late = [each for tallies in views[1:] for each in findings(design, tallies, most_wander=1)]
    found = {each.channel: each for each in (*late, *findings(design, views[0]))}
    for channel, tally in zip(design.channels, views[-1], strict=True):
        if 2 * tally.rows < latest:
            found[channel.name] = Finding(channel.name, "stuck", "most of its latest readings are missing")
    return found


def _shares(design: Design, decisions: Ints) -> tuple[Share, ...]:
    if not len(decisions) or (design.target and not design.has_levels):
        return ()
    spread = remembered(design.unsummarised)
    before = np.array(spread.decisions or spread.rows)  # an older file has only its classes, which are near enough
    before = np.pad(before, (0, design.classes - len(before)))
    now = np.bincount(decisions, minlength=len(before)) / len(decisions)
    return tuple(map(Share, design.labels.names, now.tolist(), (before / before.sum()).tolist()))


def _dead_inputs(design: Design, samples: Ints) -> dict[str, Finding]:
    """Map a feature's name to a finding that blames one of its sensors, if that sensor has stopped changing."""
    still = [each for each, own in zip(design.inputs, samples[-RECENT:].T, strict=True) if own.min() == own.max()]
    blamed = ((feature, each) for feature in design.window_features for each in still if each in feature.inputs)
    return {feature.name: Finding(each.name, "stuck", "it has stopped changing") for feature, each in blamed}


def _fits(device: Device, project: Project | None) -> Sequence[Fit]:
    """Return a calibrated unit's fits, which are needed because the node counts its own raw codes."""
    if not (unit := device.session.identity.unit):
        return ()
    if device.image and (slot := store.active_slot(device, store.status(device))) and slot.fits is not None:
        return slot.fits
    if project and UNIT_PATTERN.fullmatch(unit) and (path := project.directory / UNITS / f"{unit}.json").is_file():
        return unit_fits(project.design, load_calibration(path))
    raise InputError(f"{device.name} is calibrated, as unit {unit}; give the project's folder that has its record")
