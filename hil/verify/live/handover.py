"""Checks, on an emulator, that a node's loop stops while a host holds it, and reads its own sensors afterwards."""

import struct
import time

from phiq.core.model.program import Program
from phiq.hil.targets.emulator import Host
from phiq.hil.targets.target import Target
from phiq.hil.transport.device import Device
from phiq.hil.transport.frames import Frame, encode
from phiq.hil.transport.session import Command
from phiq.hil.verify.live import judge
from phiq.hil.verify.live.expected import prints_each_sample, window_size
from phiq.hil.verify.live.findings import WrongFirmware
from phiq.hil.verify.live.player import Player

PAUSED_WITH_NO_TIMEOUT, NO_PIN = 3, 0xFF
IDLE_TURNS = 8


def check_handover(target: Target, device: Device, player: Player, program: Program) -> None:
    link, period = device.session.link, program.period
    inputs = range(len(program.design.inputs) if program.source == "sensors" else 0)
    # The codes differ, so that swapped inputs show.
    codes = [max(high - k, low) for k, (low, high) in enumerate(player.rig.wiring.ranges)]
    player.set([codes[k] for k in inputs])
    player.set([None for _ in inputs])
    link.take_lines()
    for milliseconds in (period, 0):
        device.session.request(Command.PLAY, struct.pack("<IBB", milliseconds, PAUSED_WITH_NO_TIMEOUT, NO_PIN))
    if judge.results(program, link.take_lines()):
        raise WrongFirmware("sampling", "it went on printing while phiq held it")
    began = time.monotonic()
    link.send(encode(Frame(Command.GOODBYE, 0, b"")) + bytes(IDLE_TURNS))  # each zero takes a turn of the loop
    device.restart()
    printed, elapsed_us = link.take_lines(), 1e6 * (time.monotonic() - began)
    judge.check_header(program, printed)
    found_lines, (_, hop) = judge.results(program, printed), window_size(program.design)
    if isinstance(target.emulator, Host) and len(found_lines) > 2 + elapsed_us / (hop * program.design.period_us):
        wanted = f"{program.design.period_us / 1000:,.10g} ms"
        raise WrongFirmware("period", f"the period should be {wanted}, but on its own clock it sampled sooner")
    first = found_lines[:1] if prints_each_sample(program) else []
    for k in player.rig.driven:
        given = f"after phiq let go, {program.design.inputs[k].name} was given code {codes[k]}"
        if first and first[0].split(",")[k : k + 1] != [str(codes[k])]:
            raise WrongFirmware("sensor", f"{given}, but the node printed {first[0].strip()}")
        if (found := device.sample(k)[0]) != codes[k]:
            raise WrongFirmware("sensor", f"{given}, but it gave phiq {'no reading' if found is None else found}")
