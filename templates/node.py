"""The firmware around a design's library: main.c, the board's port and the protocol agent."""

import math
from importlib.resources import files

from phiq.core.design import Design
from phiq.firmware.boards import Board
from phiq.templates.render import render

# With this many bytes of vectors a frame, four fifths of the line carries them, and an Uno has RAM to spare.
BATCH_BYTES = 40
HELLO_BYTES = 8
IDENTITY_BYTES = 17


def render_node(design: Design, board: Board) -> dict[str, str]:
    """Each file's text, by its path in the project."""
    channels = len(design.channels)
    vector, answer = channels * design.code_type.size, channels + design.score_type.size + 1
    batch = math.ceil(BATCH_BYTES / max(vector, answer))
    main = render(
        "main.c.j2",
        design=design,
        board=board,
        request_payload=max(batch * vector, HELLO_BYTES),
        reply_payload=max(batch * answer, IDENTITY_BYTES + len(board.name)),
    )
    copied = {
        f"src/{board.port}": f"ports/{board.port}",
        "src/phiq_port.h": "ports/phiq_port.h",
        "lib/phiq_agent/phiq_agent.h": "agent/phiq_agent.h",
        "lib/phiq_agent/phiq_agent.c": "agent/phiq_agent.c",
    }
    firmware = files("phiq.firmware")
    return {"src/main.c": main} | {
        path: firmware.joinpath(source).read_text(encoding="utf-8") for path, source in copied.items()
    }
