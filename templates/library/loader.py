"""The slot loader's part of a library: hand-written C from firmware/loader, and the constants that it needs."""

from importlib.resources import files

from phiq.core.formats import fits, loadable, slots
from phiq.core.model.correction import gain_shift
from phiq.core.model.design import Design
from phiq.core.model.integers import IntType
from phiq.templates.ctext import Array
from phiq.templates.options import CodeOptions

INT32, UINT32 = IntType(32, signed=True), IntType(32, signed=False)


class Loader:
    def __init__(self, design: Design, options: CodeOptions) -> None:
        image = options.image
        self.size = image.record_size if image else slots.slot_size(design)
        self.unit_at = slots.UNIT_AT
        self.prefix = "phiq_record" if image or design.corrects_inputs else "phiq_slot"
        """The start of the names of the hand-written functions that check and take a record."""
        self.has_fits = self.prefix == "phiq_record"
        self.numbers = {
            "CHANNELS": len(design.channels),
            "THRESHOLDS": sum(len(channel.thresholds) for channel in design.channels),
            "HAS_NO_READING": int(design.no_reading is not None),
            "SLOT_SIZE": self.size,
            "VERSION_1_SIZE": slots.slot_size(design),
        }
        self.arrays = _fit_arrays(design) if self.has_fits else []
        if image:
            self.arrays += _image_arrays(design)
            self.numbers |= {
                "CLASSES": design.fusion.classes,
                "RULE_CONSTANTS": len(loadable.constants(design)),
                "CAPACITY": image.capacity,
            }
        if self.has_fits:
            self.numbers["FINE"] = fits.FINE
        if design.corrects_inputs:
            segments, shift = fits.most_segments(design), gain_shift(design)
            self.numbers |= {"INPUTS": len(design.inputs), "SEGMENTS": segments, "GAIN_SHIFT": shift}
        self.largest_knot = fits.LARGEST_KNOT
        paths = (files("phiq.firmware") / "loader" / f"{name}.c" for name in _sources(design, bool(image)))
        self.source = "\n".join(path.read_text(encoding="utf-8") for path in paths)


def _sources(design: Design, is_loadable: bool) -> list[str]:
    """Return the names of the hand-written files that the library needs, in order."""
    if not is_loadable:
        return [
            "slots",
            *(("fits", "correction", "corrected") if design.corrects_inputs else ("intervals", "thresholds")),
        ]
    running = ("maps",) if design.target else ("intervals", "tables")
    loading = ("correction", "corrected_loadable") if design.corrects_inputs else ("loadable",)
    return ["slots", "fits", "parameters", *running, *loading]


def _fit_arrays(design: Design) -> list[Array]:
    codes = [end for each in design.inputs for end in (each.scale.low, each.scale.high)]
    return [
        Array.of("phiq_fit_keys", [*map(fits.key_of, design.inputs)], "The key of each input's fit", UINT32),
        Array.of("phiq_code_limits", codes, "The lowest and highest code of each input", INT32),
    ]


def _image_arrays(design: Design) -> list[Array]:
    rule = [end for each in loadable.constants(design) for end in (each.low, each.high)]
    return [
        Array.of("phiq_built_in", list(loadable.parameters(design)), "The built-in design's parameters"),
        Array.of("phiq_rule_limits", rule, "The lowest and highest value of each of the rule's constants", INT32),
    ]
