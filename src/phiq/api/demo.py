"""The whole job, on simulated sensors."""

from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from phiq.api.pipeline import Run, run
from phiq.core.errors import InputError
from phiq.core.files import StrPath, write_text
from phiq.firmware.boards.table import Board, find_board

HOST_ADC_BITS = 10
PUMP: dict[str, Any] = {"label": "bearing", "positive": "worn", "name": "pump", "debounce": "3/5"}
PUMP_SPANS = {"vibration (mg)": (0.0, 1023.0), "temperature (°C)": (0.0, 102.3), "supply (V)": (0.0, 5.115)}
MOTOR: dict[str, Any] = {"label": "state", "window": 128, "max_cycles": 300, "name": "motor"}
MOTOR_CHIP: dict[str, Any] = {
    "sensor": {"mpu6050": {"accel_range": 2}},
    "channel": {"x (mg)": {"sensor": "mpu6050.ax"}, "y (mg)": {"sensor": "mpu6050.ay"}},
}
MOTOR_SPANS = {"x (mg)": (-2046.0, 2046.0), "y (mg)": (-2046.0, 2046.0)}
GAS: dict[str, Any] = {"target": "CO (ppm)", "levels": 9, "name": "gas"}
GAS_SPANS = {"sensor (mV)": (0.0, 1023.0), "temperature (°C)": (0.0, 102.3)}


def _gas(rng: np.random.RandomState) -> pd.DataFrame:
    """Simulate a gas sensor beside a reference analyser. Its response is curved, and rises with temperature."""
    minutes = np.arange(rows := 1500)
    ppm = np.exp(1.4 + 0.8 * np.sin(minutes / 23) + 0.5 * np.sin(minutes / 7.3))
    celsius = 22 + 9 * np.sin(minutes / 41) + rng.normal(0, 0.1, rows)
    columns = {
        "time (min)": minutes,
        "sensor (mV)": np.rint(60 + 110 * (ppm + 0.1 * celsius) ** 0.7 + rng.normal(0, 3, rows)).astype(int),
        "temperature (°C)": celsius.round(1),
        "CO (ppm)": (ppm + rng.normal(0, 0.05, rows)).round(2),
    }
    return pd.DataFrame(columns)


def _pump(rng: np.random.RandomState) -> pd.DataFrame:
    """Simulate a pump's log, with spells of healthy and of worn running. Its supply voltage carries no information."""
    worn = np.arange(rows := 1500) // 50 % 3 == 2
    columns = {
        "time (s)": np.arange(rows),
        "vibration (mg)": np.rint(np.exp(rng.normal(4.6 + 0.7 * worn, 0.3))).astype(int),
        "temperature (°C)": rng.normal(41 + 5 * worn, 3).round(2),
        "supply (V)": rng.normal(3.3, 0.02, rows).round(3),
        "bearing": np.where(worn, "worn", "healthy"),
    }
    return pd.DataFrame(columns)


def _motor(rng: np.random.RandomState) -> pd.DataFrame:
    """Simulate a motor's vibration in bursts at 500 Hz. Speed, load and tilt vary, so size alone gives no class."""
    bursts, ms = [], 2 * np.arange(512)
    for number, state in enumerate(["normal", "misaligned", "worn bearing"] * 20):
        turns = rng.uniform(22.5, 26) * ms / 1000 + rng.random_sample()
        wave = np.exp(2j * np.pi * turns) + (0.7 if state == "misaligned" else 0.1) * np.sin(6 * np.pi * turns)
        if state == "worn bearing":  # each ball strikes the pit, and the housing rings
            wave += 1.2 * np.exp(-5 * (3.6 * turns % 1)) * np.sin(2 * np.pi * 0.19 * ms)
        x, y = rng.uniform(80, 200) * np.array([wave.real, wave.imag]) + rng.normal(0, 12, (2, len(ms)))
        axes = {"x (mg)": np.rint(x + rng.normal(0, 40)), "y (mg)": np.rint(y + rng.normal(1000, 40))}
        columns = {"time (ms)": 60_000 * number + ms, **{name: own.astype(int) for name, own in axes.items()}}
        bursts.append(pd.DataFrame(columns | {"state": state}))
    return pd.concat(bursts)


def demo(
    directory: StrPath = "phiq-demo",
    *,
    board: str = "host",
    toolchain: Literal["system", "platformio"] | None = None,
    waveforms: bool = False,
    numbers: bool = False,
) -> Run:
    """Run the whole job on a simulated log, which is left in `directory` as simulated-log.csv.

    The log is of a pump's slow sensors, or with `waveforms` of a motor's vibration, from an MPU-6050 if phiq has I2C.
    With `numbers`, it is of a gas sensor, whose concentration is estimated.
    """
    if waveforms and numbers:
        raise InputError("--waveforms and --numbers are two demos; choose one")
    target = find_board(board)
    log = Path(directory, "simulated-log.csv")
    # RandomState is the one generator whose stream numpy never changes.
    texts = [each(np.random.RandomState(0)).to_csv(index=False, lineterminator="\n") for each in (_pump, _motor, _gas)]
    if log.is_file() and log.read_bytes() not in map(str.encode, texts):
        raise InputError(f"{log}: this is not the demo's own log; move it, or choose another folder with -o")
    case = 1 if waveforms else 2 if numbers else 0
    write_text(log, texts[case])
    options, spans = ((PUMP, PUMP_SPANS), (MOTOR, MOTOR_SPANS), (GAS, GAS_SPANS))[case]
    wiring = MOTOR_CHIP if waveforms and target.i2c_source else _wiring(spans, target)
    return run(log, directory, board=board, toolchain=toolchain, **options, **wiring)


def _wiring(spans: dict[str, tuple[float, float]], board: Board) -> dict[str, Any]:
    """Return spec options that put each sensor on one of the board's ADC pins, scaled to fill the ADC's range."""
    pins = list(board.pins.inputs) if board.is_chip else [f"A{k}" for k in range(len(spans))]
    if not pins:
        return {}
    top, channels = (1 << (board.pins.adc_bits or HOST_ADC_BITS)) - 1, {}
    for pin, (name, (low, high)) in zip(pins, spans.items(), strict=False):
        gain = top / (high - low)
        channels[name] = {"pin": pin, "gain": gain, "offset": -low * gain, "range": (0, top)}
    return {"channel": channels}
