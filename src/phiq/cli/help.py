"""Plain --help in named groups, with the options that matter most at the top."""

from typing import Annotated, Any

from typer import Context, Exit, Option
from typer.core import TyperArgument, TyperCommand, TyperGroup

COMMANDS = {
    "Start here": "demo run doctor boards",
    "Design from logs": "design evaluate predict compare report",
    "Make and check firmware": "generate build flash hil emulate",
    "At the bench": "record monitor calibrate line fleet",
    "In the field": "load drift fuse",
}

# An option is listed under the first group that names it, and under OTHER if none does.
MAIN, OTHER = "Main options", "Other options"
_MOST_NEEDED = "label positive ignore target anomaly window balanced max_false_alarm max_flash spec"
_DESIGN = {
    "Reading the log": "label positive negative channels ignore subject missing_values",
    "Numbers": "target reference levels",
    "Rare events and false alarms": (
        "anomaly balanced prior miss_cost false_alarm_cost class_costs max_false_alarm confidence randomise"
    ),
    "Steady decisions": "debounce hysteresis hold false_alarm_every",
    "Waveforms": "window hop trigger every wake_on_motion rate features",
    "Size of the design, and the search": (
        "max_flash max_cycles max_ram bits total_bits fusion cells tune loss seed shape"
    ),
    "Noisy or failing sensors": "noise contamination missing",
    "Networks": "packet_loss max_send batch",
}
_FIRMWARE = {
    "The firmware": "name period_ms alarm_classes optimize calibration low_power loadable drift lock force",
    "Arduino boards": "framework platform",
}
_CALIBRATION = {
    "Measuring and fitting": "method samples checks skip spec",
    "For the certificate": "reference uncertainty conditions operator station valid_days",
}
OPTIONS = {
    "run": {MAIN: f"output board port {_MOST_NEEDED}", **_DESIGN, **_FIRMWARE},
    "design": {MAIN: f"output {_MOST_NEEDED}", **_DESIGN, **_FIRMWARE},
    "evaluate": {MAIN: "label against spec output junit"},
    "compare": {MAIN: "label positive bits window spec", **_DESIGN, **_FIRMWARE},
    "generate": {MAIN: "output board spec", **_FIRMWARE},
    "hil": {
        MAIN: "port data exhaustive live junit",
        "Tracing a failure": "only vector seed transcript",
        "Regression checks": "baseline update_baseline require_calibration",
    },
    "record": {
        MAIN: "port label output rows seconds",
        "Reading the device": "channels baud timeout",
        "Flashing a logger first": "sensors pins board spec period_ms adc_bits framework platform",
    },
    "calibrate": {MAIN: "port unit points source lock", **_CALIBRATION},
    "line": {MAIN: "port units points source flash lock", **_CALIBRATION},
}


def _show_all(ctx: Context, wanted: bool) -> None:
    if wanted:
        ctx.meta["help_all"] = True
        print(ctx.get_help())
        raise Exit


# A command that has this flag lists only its main options under --help.
HelpAllFlag = Annotated[
    bool, Option("--help-all", callback=_show_all, is_eager=True, help="Show every option and exit.")
]


def _write(formatter: Any, title: str, rows: list[tuple[str, str]]) -> None:
    if rows:
        with formatter.section(title):
            formatter.write_dl(rows)


class Command(TyperCommand):
    def _arguments(self) -> list[TyperArgument]:
        return [each for each in self.params if isinstance(each, TyperArgument) and not each.hidden]

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        names = [str(each.metavar) if each.required else f"[{each.metavar}]" for each in self._arguments()]
        return ["[OPTIONS]", *names]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        _write(formatter, "Arguments", [(str(each.metavar), each.help or "") for each in self._arguments()])
        options = [each for each in self.get_params(ctx) if not isinstance(each, TyperArgument)]
        rows = {each.name: row for each in options if (row := each.get_help_record(ctx))}
        groups = OPTIONS.get(str(self.name), {})
        if "help_all" in rows and not ctx.meta.get("help_all"):
            _write(formatter, MAIN, [rows[name] for name in groups[MAIN].split()])
            formatter.write_paragraph()
            formatter.write_text(f"`phiq {self.name} --help-all` lists every option, by topic.")
            return
        for title, names in groups.items():
            _write(formatter, title, [rows.pop(name) for name in names.split() if name in rows])
        _write(formatter, OTHER if groups else "Options", list(rows.values()))


class Commands(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for title, names in COMMANDS.items():
            rows = [(name.ljust(width), self.commands[name].get_short_help_str(200)) for name in names.split()]
            _write(formatter, title, rows)
