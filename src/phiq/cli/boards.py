from phiq.cli.options import JsonFlag
from phiq.cli.output import emit, say, table


def command(as_json: JsonFlag = False) -> None:
    """List the boards and frameworks, and how far each has been tested."""
    from phiq.api.listing import FAMILIES, boards

    emit({"boards": boards(), "families": FAMILIES, "run_on_hardware": False}, as_json, lambda _: show())


def show() -> None:
    from phiq.api.listing import FAMILIES, MEANINGS, boards

    own = [(each.name, each.title, each.status, each.on, ", ".join(each.never_run)) for each in boards()]
    arduino = [(each.platform, each.title, each.status, each.on) for each in FAMILIES if each.platform]
    others = [
        (each.framework, each.status, each.on, ", ".join(each.never_run)) for each in FAMILIES if not each.platform
    ]
    say("Nothing has run on a physical board.\n")
    say(table([("--board", "board", "status", "on", "never run"), *own], indent=0))
    say("\nWith --framework arduino, --board is any of PlatformIO's ids.")
    say(table([("platform", "boards", "status", "on"), *arduino], indent=0))
    say()
    say(table([("--framework", "status", "on", "never run"), *others], indent=0))
    say()
    say(table([(f"{status}:", meaning) for status, meaning in MEANINGS.items()], indent=0))
