"""From a labelled sensor log to verified, integer-only mote firmware."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from phiq.api.calibrating import calibrate as calibrate
    from phiq.api.calibrating import fleet as fleet
    from phiq.api.calibrating import line as line
    from phiq.api.comparing import compare as compare
    from phiq.api.demo import demo as demo
    from phiq.api.designing import design as design
    from phiq.api.drifting import drift as drift
    from phiq.api.emulating import emulate as emulate
    from phiq.api.estimator import PhiqClassifier as PhiqClassifier
    from phiq.api.estimator import PhiqRegressor as PhiqRegressor
    from phiq.api.evaluation import evaluate as evaluate
    from phiq.api.evaluation import predict as predict
    from phiq.api.firmware import build as build
    from phiq.api.firmware import flash as flash
    from phiq.api.firmware import generate as generate
    from phiq.api.fusing import fuse as fuse
    from phiq.api.hil import verify as verify
    from phiq.api.listing import boards as boards
    from phiq.api.loading import load as load
    from phiq.api.machine import doctor as doctor
    from phiq.api.monitoring import monitor as monitor
    from phiq.api.mote import connect as connect
    from phiq.api.pipeline import run as run
    from phiq.api.recording import record as record
    from phiq.api.reporting import report as report
    from phiq.core.errors import DeviceError as DeviceError
    from phiq.core.errors import InputError as InputError
    from phiq.core.errors import PhiqError as PhiqError
    from phiq.core.formats.design_file import load_design as load_design
    from phiq.core.formats.design_file import save_design as save_design
    from phiq.core.model.design import Design as Design
    from phiq.designer.objectives.theory import Divergence as Divergence
    from phiq.designer.objectives.theory import Loss as Loss

# Loaded on first use, so that a build never pays for the designer's libraries.
_HOMES = {
    "api.recording": ["record"],
    "api.monitoring": ["monitor"],
    "api.calibrating": ["calibrate", "line", "fleet"],
    "api.comparing": ["compare"],
    "api.designing": ["design"],
    "api.emulating": ["emulate"],
    "api.estimator": ["PhiqClassifier", "PhiqRegressor"],
    "api.evaluation": ["evaluate", "predict"],
    "api.firmware": ["generate", "build", "flash"],
    "api.fusing": ["fuse"],
    "api.hil": ["verify"],
    "api.loading": ["load"],
    "api.drifting": ["drift"],
    "api.listing": ["boards"],
    "api.machine": ["doctor"],
    "api.mote": ["connect"],
    "api.pipeline": ["run"],
    "api.demo": ["demo"],
    "api.reporting": ["report"],
    "core.model.design": ["Design"],
    "core.formats.design_file": ["load_design", "save_design"],
    "core.errors": ["PhiqError", "InputError", "DeviceError"],
    "designer.objectives.theory": ["Loss", "Divergence"],
}
__all__ = [name for names in _HOMES.values() for name in names]


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for home, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"phiq.{home}"), name)
        raise AttributeError(f"module 'phiq' has no attribute {name!r}")
