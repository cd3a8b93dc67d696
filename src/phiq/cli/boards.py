import phiq
from phiq.cli.options import JsonFlag
from phiq.cli.output import emit, say, table


def command(as_json: JsonFlag = False) -> None:
    """List the boards, and how far each has been tested."""
    emit({"boards": phiq.boards()}, as_json, lambda _: show())


def show() -> None:
    rows = [(board.name, board.title, board.chip, board.tested) for board in phiq.boards()]
    say(table([("--board", "board", "chip", "tested"), *rows], indent=0))
    say("\nNone has run on a physical board.")
    say("For any other, use --framework arduino --board ID, with PlatformIO's id. That is tested on the emulated uno.")
