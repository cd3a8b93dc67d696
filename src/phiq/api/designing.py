"""Makes a Design from logs."""

import logging
from collections.abc import Sequence
from typing import Any

from phiq.api.design_options import made_with
from phiq.core.errors import InputError
from phiq.core.files import StrPath, as_paths
from phiq.core.formats.spec import Spec
from phiq.core.formats.spec_file import load_spec
from phiq.core.log import Log
from phiq.core.model.design import Design
from phiq.designer.constraints.shape import design_in_shape, shaped_spec
from phiq.designer.pipeline import design_log
from phiq.designer.problem.densities import draw_log
from phiq.designer.problem.period import as_node_samples, period_is_guessed
from phiq.designer.problem.wiring import adc_bits_of, alarms_of, check_sides
from phiq.firmware.project.folder import open_project
from phiq.firmware.sensors.matching import with_sensors
from phiq.firmware.sensors.motion import wake_for
from phiq.logs.fingerprint import fingerprint
from phiq.logs.overview import overview
from phiq.logs.reading import at_spec_rate, read_by_spec

logger = logging.getLogger(__name__)


def design(
    logs: StrPath | Sequence[StrPath] = (), *, spec: StrPath | None = None, shape: StrPath | None = None, **options: Any
) -> Design:
    """Design each channel's thresholds and the decision table from labelled logs, or from densities.

    `options` are the keys of a spec file, such as `label="Occupancy"` or `bits=3`, and win over `spec`.
    `shape` is a loadable project, whose units must be able to run the design.
    """
    return design_from(logs, load_spec(spec, options), spec, shape)


def design_from(logs: StrPath | Sequence[StrPath], chosen: Spec, spec: StrPath | None, shape: StrPath | None) -> Design:
    """Design as `chosen` says, which was loaded from the file `spec`, if any, and from flags."""
    remembered, project = made_with(chosen, spec), None if shape is None else open_project(shape)
    if project:
        chosen = shaped_spec(chosen, project.built_in, project.capacity, bool(project.manifest.takes_cuts))
    read = training_log(logs, chosen)
    log, chosen = as_node_samples(read, chosen)
    for note in log.notes[len(read.notes) :]:
        logger.warning(note)
    if project:
        designed = design_in_shape(log, chosen, project.built_in, design_with_wiring)
    else:
        designed = design_with_wiring(log, chosen)
    stated_ms = 1000 / chosen.rate if chosen.rate else None
    if (made := designed.made) and read.paths:
        made = made.replace(
            read=overview(read, stated_ms, made.estimate.range if made.estimate else None),
            fingerprint=fingerprint(designed, log),
        )
    return designed.replace(setup=designed.setup.replace(made_with=remembered), made=made)


def design_with_wiring(log: Log, spec: Spec, **how: Any) -> Design:
    """Call `design_log` with the wiring that the log implies: its sensors, which classes alarm, and the ADC's width."""
    log, spec = with_sensors(log, spec)
    alarm_classes, guessed = alarms_of(log.labels, spec)
    spec = spec.model_copy(update={"alarm_classes": alarm_classes, "adc_bits": adc_bits_of(log, spec)})
    designed = design_log(log, spec, wake=wake_for(spec) if spec.wake_on_motion else None, **how)
    setup = designed.setup.replace(alarm_guessed=guessed or None, period_guessed=period_is_guessed(spec, log) or None)
    return designed.replace(setup=setup).with_no_guessed_alarm()


def training_log(logs: StrPath | Sequence[StrPath], spec: Spec) -> Log:
    """Read the logs as the spec says, or draw rows from its densities. Tells the user what was left out."""
    paths, drawn = as_paths(logs), any(each.positive is not None for each in spec.channel.values())
    if bool(paths) == drawn:
        raise InputError(f"give a log, or a spec with each channel's distributions{', not both' * drawn}")
    if drawn:
        if refused := [each for each in ("anomaly", "subject", "window", "target", "zero") if getattr(spec, each)]:
            raise InputError(
                f"{refused[0]} cannot be combined with distributions, which give only lone readings of two classes; "
                "give a log"
            )
        log = draw_log(spec)
    else:
        logger.info("Reading the log")
        log = read_by_spec(paths, spec)
    log = at_spec_rate(log, spec)
    check_sides(log.labels, spec)
    for note in log.notes:
        logger.warning(note)
    return log
