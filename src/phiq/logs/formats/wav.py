"""WAV files of integer or floating-point samples.

Every depth is put on the scale of 16-bit samples, so that one sound has the same readings however it was saved.
"""

import io
import re

import numpy as np

from phiq.core.errors import InputError
from phiq.logs.formats.arrays import Array, named_columns, sheet_of
from phiq.logs.formats.format import Format, LogFile, Request, parsing
from phiq.logs.sheet import Sheet

NAME = "audio"  # as Edge Impulse calls a microphone
FULL_SCALE = 1 << 15
UNKNOWN_SIZE = 0x7FFF0000  # A program that writes to a pipe states at least this size.


def _read(file: LogFile, _: Request) -> Sheet:
    from scipy.io import wavfile

    stated = int.from_bytes(file.data[4:8], "big" if file.data.startswith(b"RIFX") else "little")
    if len(file.data) < stated < UNKNOWN_SIZE:
        raise InputError(
            f"{file.path}: this WAV file was cut short at {len(file.data):,} of {stated + 8:,} bytes; copy it again"
        )
    with parsing(file, "WAV", "save it as uncompressed PCM, as with `ffmpeg -i IN OUT.wav`"):
        rate, samples = wavfile.read(io.BytesIO(file.data))
    if not rate:
        raise InputError(f"{file.path}: its WAV header gives a rate of 0 Hz; save it again")
    sheet = sheet_of(file.path, named_columns(NAME, _as_16_bit(samples)))
    sheet.rate_hz = float(rate)
    if samples.itemsize != 2:
        sheet.notes.append(f"WAV samples of other depths are scaled to 16 bits, ±{FULL_SCALE:,}")
    return sheet


def _as_16_bit(samples: Array) -> Array:
    """Scale samples of any depth to the 16-bit range, keeping extra bits as a fraction.

    scipy aligns deeper samples to the top of their integer type.
    """
    if samples.itemsize == 1:  # 8-bit samples are unsigned
        return (samples.astype(np.int16) - 128) * 256
    if samples.itemsize == 2:
        return samples
    top = 1 if samples.dtype.kind == "f" else 1 << (8 * samples.itemsize - 1)
    return np.asarray(np.multiply(samples, FULL_SCALE / top, dtype=np.float32))


WAV = Format("WAV", (".wav",), lambda file: bool(re.match(rb"(?s)(RIFF|RIFX|RF64).{4}WAVE", file.data)), _read)
