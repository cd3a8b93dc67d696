"""The flags that `design` and `run` share. Each is a key of the spec, and wins over the spec file."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypeVar

from typer import Option

Command = TypeVar("Command", bound=Callable[..., None])

FLAGS: list[tuple[str, type, str, str]] = [
    ("label", str, "COL|FILE", "The label column, `last`, a file of spans of time, or `file` for one file a class."),
    ("positive", str, "A,B", "Label values that should raise the alarm."),
    ("negative", str, "A,B", "Label values that should not raise it."),
    ("anomaly", bool, "", "Design from normal rows alone, and alarm at readings unlike them. No label is needed."),
    ("target", str, "COL", "Estimate the number in this column, such as a concentration, in place of a label."),
    ("reference", str, "FILE", "Take the target from this instrument's file, by time. FILE@-90s shifts its clock."),
    ("levels", str, "A,B", "Also give the estimate's level, with hysteresis, and raise the alarm from the first."),
    ("channels", str, "A,B", "Choose among these columns only."),
    ("ignore", str, "A,B", "Leave these columns out."),
    ("subject", str, "COL", "Keep each person's or machine's rows in one fold; `file` takes it from the file's name."),
    ("window", str, "N", "For waveforms: decide from this many samples, or a time such as 500ms; `auto` chooses."),
    ("hop", str, "N", "Begin a window this often. Default: when the last one ends."),
    ("trigger", bool, "", "For one-shot events: begin a window when motion does, and be idle otherwise."),
    ("every", str, "TIME", "For a battery: take one window this often, such as 1min, and sleep between."),
    ("wake_on_motion", bool, "", "For a battery: sleep until the accelerometer moves, and take windows meanwhile."),
    ("rate", str, "HZ", "Samples a second, for a window. Default: the log's."),
    ("max_flash", int, "N", "The most bytes of flash for the decision. Default: about 4 kB; 16 kB with a window."),
    ("max_cycles", int, "N", "The most cycles of an ATmega328P for a decision; with a window, the mean for a sample."),
    ("max_ram", int, "N", "The most bytes of RAM for the decision. With --max-cycles: 128 for each open window."),
    ("features", str, "A,B", 'Use just these features, named as phiq prints them: "x: spread,y: energy at 25 Hz".'),
    ("name", str, "NAME", "Prefix of the C functions. Default: mote."),
    ("bits", int, "N", "The most bits a channel, 1 to 6: N bits tell 2^N ranges apart. Default: phiq chooses."),
    ("total_bits", int, "N", "The most bits for all channels together."),
    ("fusion", str, "KIND", "How the channels' scores combine: auto (the default), additive, pairs or table."),
    ("cells", str, "KIND", "interval: one range a symbol. free: several. Default: free at 1 bit only."),
    ("loss", str, "NAME", "A loss or divergence to optimise alone: logistic, hinge, hellinger, kl and others."),
    ("prior", float, "P", "Share of positives in the field. Default: as in the log."),
    ("balanced", bool, "", "For rare events: make every class matter equally, however few its rows."),
    ("miss_cost", float, "X", "Cost of a miss. Default: 1."),
    ("false_alarm_cost", float, "X", "Cost of a false alarm. Default: 1."),
    ("class_costs", str, "A=X,B=Y", "Cost of deciding a row of each class wrongly. Default: 1."),
    ("max_false_alarm", float, "P", "Allow at most this share of false alarms, such as 0.05, and miss least."),
    ("confidence", float, "P", "Make --max-false-alarm hold on new data with this confidence, such as 0.95."),
    ("randomise", bool, "", "Let one range of codes alarm at random, if that misses less under the cap."),
    ("contamination", float, "P", "Design for the worst case if this share of samples can be anything."),
    ("noise", float, "CODES", "Design for this much more noise, and keep thresholds this far apart."),
    ("debounce", str, "M/N", "Raise the alarm when M of the last N samples call for it, such as 3/5."),
    ("hysteresis", bool, "", "Take more evidence to change the decision than to keep it. The log sets how much."),
    ("hold", str, "TIME", "Keep each decision at least this long, such as 5min, or a number of samples."),
    ("false_alarm_every", str, "TIME", "Add up evidence over time (CUSUM), with false alarms this rare, such as 12h."),
    ("missing", bool, "", "Give each channel a symbol for no reading, and keep rows with empty cells."),
    ("missing_values", str, "A,B", "Numbers in the log that stand for no reading, such as -200."),
    ("packet_loss", float, "P", "Design for this share of each node's samples being lost."),
    ("max_send", float, "P", "Let each node of a network send at most this share of its samples."),
    ("batch", int, "N", "Samples in each packet of a network. Default: as many as fit."),
    ("period_ms", int, "N", "How often the node samples. Default: as the log did, or 1000 if that has no time."),
    ("alarm_classes", str, "A,B", "Which of many classes raise the alarm pin. Needed unless their names say."),
    ("tune", bool, "", "Choose channels and size by validation (the default), or use them all in full."),
    ("seed", int, "N", "Seed of the search. Default: 0."),
    ("spec", Path, "FILE", "A TOML file with any design options, and with pins, ADC scaling and nodes."),
]


def with_design_options(command: Command) -> Command:
    """Add every flag in FLAGS to a command that takes `**options`."""
    signature = inspect.signature(command)
    own = [each for each in signature.parameters.values() if each.kind != each.VAR_KEYWORD]
    for name, kind, metavar, text in FLAGS:
        annotation: Any = Annotated[kind | None, Option(metavar=metavar or None, help=text)]
        own.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation))
        command.__annotations__[name] = annotation
    command.__signature__ = signature.replace(parameters=own)  # type: ignore[attr-defined]
    return command
