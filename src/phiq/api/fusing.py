"""The fusion centre, on a computer."""

from collections.abc import Generator, Sequence
from contextlib import ExitStack, closing
from typing import BinaryIO

from phiq.core.errors import InputError
from phiq.core.files import StrPath
from phiq.core.formats.design_file import as_design
from phiq.core.model.design import Design
from phiq.core.model.program import node_programs
from phiq.core.runtime.gateway import Counts as Counts
from phiq.core.runtime.gateway import Fused as Fused
from phiq.core.runtime.gateway import Gateway
from phiq.hil.gateway.uplinks import arrivals
from phiq.hil.transport.link import open_link


class Fusing:
    """Iterate over it for each period's decision. `counts` is of the packets so far."""

    def __init__(self, design: Design, ports: Sequence[str], stream: BinaryIO | None, baud: int) -> None:
        self.design, self._gateway = design, Gateway(design)
        self.counts = self._gateway.counts
        self._ports, self._stream, self._baud = ports, stream, baud

    def __iter__(self) -> Generator[Fused, None, None]:
        gateway, period, current = self._gateway, self._gateway.period_ms, None
        own = gateway.tag.to_bytes(2, "little")
        with ExitStack() as stack:
            links = [stack.enter_context(open_link(port, self._baud)) for port in self._ports]
            for now, payload in stack.enter_context(closing(arrivals(links, self._stream, own))):
                if payload == b"":
                    self.counts.damaged += 1
                    continue
                if (now // period != current or gateway.clock_ahead) and (payload is None or payload.startswith(own)):
                    current = now // period
                    yield from gateway.advance(now)
                if payload:
                    gateway.receive(payload, now)
        yield from gateway.flush()


def fuse(
    design: Design | StrPath, *, ports: Sequence[str] = (), stream: BinaryIO | None = None, baud: int = 115200
) -> Fusing:
    """Decide from a network's packets, which come on serial `ports`, or as JSON lines on a binary `stream`."""
    loaded = as_design(design)
    if not node_programs(loaded):
        raise InputError("this design is not a whole network's; give the one made from a spec with [nodes.NAME] tables")
    if not ports and stream is None:
        raise InputError("give some ports, or a stream of JSON lines")
    return Fusing(loaded, [ports] if isinstance(ports, str) else ports, stream, baud)
