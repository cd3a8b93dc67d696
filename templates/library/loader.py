"""The slot loader's part of a library: hand-written C from firmware/loader, and the constants that it needs."""

from importlib.resources import files

from phiq.core.formats import fits, loadable, slots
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
        self.prefix = "phiq_record" if image else "phiq_slot"
        """The start of the names of the hand-written functions that check and take a record."""
        self.numbers = {
            "CHANNELS": len(design.channels),
            "THRESHOLDS": sum(len(channel.thresholds) for channel in design.channels),
            "HAS_NO_READING": int(design.no_reading is not None),
            "SLOT_SIZE": self.size,
            "VERSION_1_SIZE": slots.slot_size(design),
        }
        self.arrays = _image_arrays(design) if image else []
        if image:
            self.numbers |= {
                "CLASSES": design.fusion.classes,
                "RULE_CONSTANTS": len(design.rule.constants),
                "CAPACITY": image.capacity,
                "FINE": fits.FINE,
            }
        self.largest_knot = fits.LARGEST_KNOT
        folder, names = files("phiq.firmware") / "loader", ("slots.c", "loadable.c" if image else "thresholds.c")
        self.source = "\n".join(folder.joinpath(name).read_text(encoding="utf-8") for name in names)


def _image_arrays(design: Design) -> list[Array]:
    codes = [end for each in design.inputs for end in (each.scale.low, each.scale.high)]
    rule = [end for each in design.rule.constants.values() for end in (each.low, each.high)]
    return [
        Array.of("phiq_built_in", list(loadable.parameters(design)), "The built-in design's parameters"),
        Array.of("phiq_fit_keys", [*map(fits.key_of, design.inputs)], "The key of each input's fit", UINT32),
        Array.of("phiq_code_limits", codes, "The lowest and highest code of each input", INT32),
        Array.of("phiq_rule_limits", rule, "The lowest and highest value of each of the rule's constants", INT32),
    ]
