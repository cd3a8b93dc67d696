"""The counts that a node keeps of its sensors' codes."""

import numpy as np

from phiq.core.errors import DeviceError
from phiq.core.formats.fits import FINE, Fit
from phiq.core.reference.drift import BINS, Tally
from phiq.hil.curves import Curve
from phiq.hil.transport.device import Device
from phiq.hil.transport.session import REFLASH, Command, Unsupported


def read_tally(device: Device, channel: int, fit: Fit | None) -> Tally:
    """Read a channel's histogram from the device, in the design's codes. `fit` relates those to the unit's own."""
    kind = np.dtype([("count", "<u2"), ("steps", "<u4"), ("still", "<u2"), ("code", device.design.code_type.dtype)])
    try:
        replies = device.session.exchange(Command.COUNTS, [bytes([channel, k]) for k in range(BINS)], kind.itemsize)
        table = np.frombuffer(b"".join(replies), kind).reshape(BINS)
    except (Unsupported, ValueError) as error:
        raise DeviceError(f"{device.name}: it keeps no counts; generate it with --drift, and {REFLASH}") from error
    counts, codes = table["count"].astype(np.int64), table["code"] - np.r_[np.full(BINS - 1, 0.5), 0]
    step = table["steps"][0] / max(counts.sum() - 1, 1)
    if fit and fit.knots:
        curve = Curve(*np.transpose(fit.knots) / FINE)
        codes, step = curve.reading(codes), step * np.ptp(curve.knots) / np.ptp(curve.codes)
    way = -1 if fit and fit.falling else 1
    return Tally(codes[:-1][::way], counts[::way], float(step), int(table["still"][0]), float(codes[-1]))
