"""The flags that `design`, `run` and `compare` share. Each is a key of the spec, and wins over the spec file."""

from pathlib import Path

from phiq.cli.flags import Flag, toggle, topic

_READING = topic(
    "Reading the log",
    Flag("--label COL|FILE", str, "The label column, `last`, a file of spans of time, or `file` for one file a class."),
    Flag("--positive A,B", str, "Label values that should raise the alarm."),
    Flag("--negative A,B", str, "Label values that should not raise it."),
    Flag("--channels A,B", str, "Choose among these columns only."),
    Flag("--ignore A,B", str, "Leave these columns out."),
    Flag(
        "--subject COL", str, "Keep each person's or machine's rows in one fold; `file` takes it from the file's name."
    ),
    Flag("--missing-values A,B", str, "Numbers in the log that stand for no reading, such as -200."),
)
_NUMBERS = topic(
    "Numbers",
    Flag("--target COL", str, "Estimate the number in this column, such as a concentration, in place of a label."),
    Flag("--reference FILE", str, "Take the target from this instrument's file, by time. FILE@-90s shifts its clock."),
    Flag("--levels A,B", str, "Also give the estimate's level, with hysteresis, and raise the alarm from the first."),
)
_RARE_EVENTS = topic(
    "Rare events and false alarms",
    toggle("anomaly", "Design from normal rows alone, and alarm at readings unlike them. No label is needed."),
    toggle("balanced", "For rare events: make every class matter equally, however few its rows."),
    Flag("--prior P", float, "Share of positives in the field. Default: as in the log."),
    Flag("--miss-cost X", float, "Cost of a miss. Default: 1."),
    Flag("--false-alarm-cost X", float, "Cost of a false alarm. Default: 1."),
    Flag("--class-costs A=X,B=Y", str, "Cost of deciding a row of each class wrongly. Default: 1."),
    Flag("--max-false-alarm P", float, "Allow at most this share of false alarms, such as 0.05, and miss least."),
    Flag("--confidence P", float, "Make --max-false-alarm hold on new data with this confidence, such as 0.95."),
    toggle("randomise", "Let one range of codes alarm at random, if that misses less under the cap."),
)
_SITES = topic(
    "Adapting to the site",
    Flag("--zero CLASS", str, "Zero each input where the node is installed, while the site is in this quiet class."),
    toggle("learn", "Design from normal rows alone, and let the node learn what is normal where it is installed."),
    Flag("--adapt-for TIME", str, "How long that takes. Default: 20s to zero; a third of the log's runs to learn."),
    Flag("--track TIME", str, "With --zero: follow drift, by moving the baseline after each TIME with no alarm."),
)
_STEADY = topic(
    "Steady decisions",
    Flag("--debounce M/N", str, "Raise the alarm when M of the last N samples call for it, such as 3/5."),
    toggle("hysteresis", "Take more evidence to change the decision than to keep it. The log sets how much."),
    Flag("--hold TIME", str, "Keep each decision at least this long, such as 5min, or a number of samples."),
    Flag(
        "--false-alarm-every TIME", str, "Add up evidence over time (CUSUM), with false alarms this rare, such as 12h."
    ),
)
_WAVEFORMS = topic(
    "Waveforms",
    Flag("--window N", str, "For waveforms: decide from this many samples, or a time such as 500ms; `auto` chooses."),
    Flag("--hop N", str, "Begin a window this often. Default: when the last one ends."),
    toggle("trigger", "For one-shot events: begin a window when motion does, and be idle otherwise."),
    Flag("--every TIME", str, "For a battery: take one window this often, such as 1min, and sleep between."),
    toggle("wake-on-motion", "For a battery: sleep until the accelerometer moves, and take windows meanwhile."),
    Flag("--rate HZ", str, "Samples a second, for a window. Default: the log's."),
    Flag("--features A,B", str, 'Use just these features, named as phiq prints them: "x: spread,y: energy at 25 Hz".'),
)
_SIZE = topic(
    "Size of the design, and the search",
    Flag("--max-flash N", int, "The most bytes of flash for the decision. Default: about 4 kB; 16 kB with a window."),
    Flag("--max-cycles N", int, "The most ATmega328P cycles for a decision; with a window, the mean for a sample."),
    Flag("--max-ram N", int, "The most bytes of RAM for the decision. With --max-cycles: 128 for each open window."),
    Flag("--bits N", int, "The most bits a channel, 1 to 6: N bits tell 2^N ranges apart. Default: phiq chooses."),
    Flag("--total-bits N", int, "The most bits for all channels together."),
    Flag("--fusion KIND", str, "How the channels' scores combine: auto (the default), additive, pairs or table."),
    Flag("--cells KIND", str, "interval: one range a symbol. free: several. Default: free at 1 bit only."),
    toggle("tune", "Choose channels and size by validation (the default), or use them all in full."),
    Flag("--loss NAME", str, "A loss or divergence to optimise alone: logistic, hinge, hellinger, kl and others."),
    Flag("--seed N", int, "Seed of the search. Default: 0."),
)
_NOISE = topic(
    "Noisy or failing sensors",
    Flag("--noise CODES", float, "Design for this much more noise, and keep thresholds this far apart."),
    Flag("--contamination P", float, "Design for the worst case if this share of samples can be anything."),
    toggle("missing", "Give each channel a symbol for no reading, and keep rows with empty cells."),
)
_NETWORKS = topic(
    "Networks",
    Flag("--packet-loss P", float, "Design for this share of each node's samples being lost."),
    Flag("--max-send P", float, "Let each node of a network send at most this share of its samples."),
    Flag("--batch N", int, "Samples in each packet of a network. Default: as many as fit."),
)
_FIRMWARE = topic(
    "The firmware",
    Flag("--name NAME", str, "Prefix of the C functions. Default: mote."),
    Flag("--period-ms N", int, "How often the node samples. Default: as the log did, or 1000 if that has no time."),
    Flag("--alarm-classes A,B", str, "Which of many classes raise the alarm pin. Needed unless their names say."),
)
_SPEC = Flag("--spec FILE", Path, "A TOML file with any design options, and with pins, ADC scaling and nodes.")
DESIGN_FLAGS = [
    *_READING,
    *_NUMBERS,
    *_RARE_EVENTS,
    *_SITES,
    *_STEADY,
    *_WAVEFORMS,
    *_SIZE,
    *_NOISE,
    *_NETWORKS,
    *_FIRMWARE,
    _SPEC,
]
