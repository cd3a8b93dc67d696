# mypy: ignore-errors
# The device's end of HIL, in MicroPython, on its console. phiq's docs/protocol.md describes the frames.
# phiq sends this to a board's RAM through the raw REPL, so it leaves no file there.

import select
import struct
import sys
from binascii import crc32

import micropython

HELLO, GOODBYE, VECTORS, STREAM, REPLY, REFUSAL = 1, 2, 3, 14, 0x80, 0xFF
NO_SESSION, UNKNOWN_TYPE, BAD_LENGTH = b"\1", b"\2", b"\3"
PAYLOAD = 240  # a whole frame then fits an ESP32's console buffer of 260 bytes


def encode(data):
    wire = bytearray(1)
    for run in data.split(b"\0"):
        for at in range(0, len(run) + 1, 254):
            block = run[at : at + 254]
            wire.append(len(block) + 1)
            wire.extend(block)
    wire.append(0)
    return wire


def decode(wire):
    data, at = b"", 0
    while at < len(wire):
        size = wire[at]
        data += wire[at + 1 : at + size]
        at += size
        if size < 255 and at < len(wire):
            data += b"\0"
    return data


def with_crc(body):
    return body + struct.pack("<I", crc32(body))


class Agent:
    # `code`, `value` and `score` are the letters that struct has for those types on the wire.
    def __init__(self, module, board, code, value, score):
        self.module, self.board = module, board
        self.state = getattr(module, "state", None)
        self.windowed, self.many = hasattr(module, "FEATURES"), hasattr(module, "CLASSES")
        width = module.FEATURES if self.windowed else module.CHANNELS
        self.sample, self.vector = "<" + str(module.CHANNELS) + code, "<" + str(width) + value
        self.symbols, self.scores = bytearray(width), [0] * (module.CLASSES if self.many else 2)
        self.ending = "<" + str(len(self.scores) - 1) + score + "B"
        self.estimates = hasattr(module, "estimate")
        self.answer_size = (1 if self.estimates else width) + struct.calcsize(self.ending)
        vector_size = struct.calcsize(self.vector)
        self.most_in = max(PAYLOAD, vector_size, 1 + struct.calcsize(self.sample))
        self.most_out = max(PAYLOAD, 2 + vector_size + self.answer_size)
        self.sequence = self.reply = None

    def hello(self, payload):
        if self.state:
            self.module.init(struct.unpack_from("<I", payload, 4)[0])
        sizes = struct.pack("<IHHHB", self.module.HASH, 0, self.most_in, self.most_out, 1 if self.state else 0)
        return b"\1" + payload[:4] + sizes + self.board.encode() + b"\0"

    def answer(self, decision):
        state = self.state
        if self.estimates:
            return bytes((state.outside,)) + struct.pack(self.ending, state.estimate, decision)
        if state:
            self.symbols, self.scores = state.symbols, state.scores if self.many else (0, state.score)
        scores = [each ^ self.scores[0] for each in self.scores[1:]]
        scores.append(decision)
        return bytes(self.symbols) + struct.pack(self.ending, *scores)

    def decide(self, vector):
        module = self.module
        if self.windowed:
            self.state.values[:] = list(vector)
            return self.state.step_values()
        if self.state:
            return module.step(vector)
        decision = module.decide(vector)  # first, so that it cannot use state left by the calls below
        module.quantize(vector, self.symbols)
        if self.many:
            module.scores(self.symbols, self.scores)
        else:
            self.scores[1] = module.score(self.symbols)
        return decision

    def vectors(self, payload):
        size = struct.calcsize(self.vector)
        if len(payload) % size or len(payload) // size * self.answer_size > self.most_out:
            return None
        places = range(0, len(payload), size)
        return b"".join([self.answer(self.decide(struct.unpack_from(self.vector, payload, at))) for at in places])

    def stream(self, payload):
        size, state = struct.calcsize(self.sample), self.state
        if len(payload) <= size or (len(payload) - 1) % size:
            return None
        for at in range(1, len(payload), size):
            decision = self.module.step(struct.unpack_from(self.sample, payload, at))
            if state.fresh or decision != payload[0]:
                break
        head = bytes(((at - 1) // size + 1, decision))
        return head + struct.pack(self.vector, *state.values) + self.answer(decision) if state.fresh else head

    def execute(self, kind, payload):
        if kind == HELLO:
            reply = self.hello(payload) if len(payload) >= 8 else None
        elif self.sequence is None:
            return REFUSAL, NO_SESSION
        elif kind == VECTORS:
            reply = self.vectors(payload)
        elif kind == STREAM and self.windowed:
            reply = self.stream(payload)
        else:
            return REFUSAL, UNKNOWN_TYPE
        return (REFUSAL, BAD_LENGTH) if reply is None else (kind | REPLY, reply)

    # Returns the bytes to send in answer to a request that has passed its CRC.
    def respond(self, kind, sequence, payload):
        if kind != HELLO and self.sequence is not None:
            if sequence == self.sequence:  # the reply was lost, and nothing may run twice
                return self.reply
            if self.state and sequence != (self.sequence + 1) & 0xFFFF:
                return b""
        kind, payload = self.execute(kind, payload)
        self.reply = encode(with_crc(struct.pack("<BH", kind, sequence) + payload))
        if kind == HELLO | REPLY or self.sequence is not None:
            self.sequence = sequence
        return self.reply


# Yields each intact frame without its CRC, until the line closes or is silent for `timeout_ms`.
def frames(longest, timeout_ms):
    line, waiting, byte, wire = sys.stdin.buffer, select.poll(), bytearray(1), bytearray()
    waiting.register(sys.stdin, select.POLLIN)
    while waiting.poll(timeout_ms) and line.readinto(byte):
        if not byte[0]:
            frame, wire = decode(bytes(wire)), bytearray()
            if len(frame) >= 7 and with_crc(frame[:-4]) == frame:
                yield frame[:-4]
        elif len(wire) < longest:
            wire.append(byte[0])


# Only the `buffer` streams leave line ends alone, and a 3 in a frame must not be taken for Ctrl-C.
def serve(agent, timeout_ms):
    micropython.kbd_intr(-1)
    try:
        sys.stdout.buffer.write(b"\0")  # the host may now send frames
        for frame in frames(2 * agent.most_in, timeout_ms):
            kind, sequence = struct.unpack_from("<BH", frame)
            if kind == GOODBYE:
                break
            if not kind & REPLY:
                sys.stdout.buffer.write(agent.respond(kind, sequence, frame[3:]))
    finally:
        micropython.kbd_intr(3)
