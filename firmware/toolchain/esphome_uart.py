"""Run as a script, this becomes ESPHome's host program, with its UART on our standard input and output.

That UART opens /dev/stdin by name, which Linux allows for only one end of a pseudo-terminal. So the program gets a
pseudo-terminal of its own, and a child process copies bytes between the two until either closes.
"""

import os
import select
import sys
import tty
from contextlib import suppress
from pathlib import Path


def _copy(outer: int) -> None:
    with suppress(OSError):
        while True:
            for source in select.select([0, outer], [], [])[0]:
                if not (data := os.read(source, 4096)):
                    return
                while data:
                    data = data[os.write(1 if source == outer else outer, data) :]


def main(program: str) -> None:
    outer, inner = os.openpty()
    tty.setraw(inner)
    if os.fork() == 0:
        os.close(inner)
        _copy(outer)
        return
    os.dup2(inner, 0)
    os.dup2(2, 1)
    os.execve(program, [program], os.environ | {"HOME": str(Path(program).parent)})  # where it keeps its preferences


if __name__ == "__main__":
    main(sys.argv[1])
