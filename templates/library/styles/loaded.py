"""The style of a loadable library."""

from phiq.core.formats import loadable
from phiq.core.formats.fits import key_of
from phiq.core.model.integers import IntType
from phiq.core.model.program import Program
from phiq.templates.ctext import Array
from phiq.templates.library.styles.style import STEPPING, Style


class LoadedStyle(Style):
    """Writes C that interprets the parameters in the caller's state."""

    quantize_template = "library/styles/loaded_quantize.c.j2"

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self.score_template = "library/styles/loaded_sum.c.j2"
        design = program.design
        name, inputs, kind = design.name, design.inputs, design.code_type
        self.built_in = Array.of(f"{name}_parameters", list(loadable.parameters(design)), "The built-in design")
        self.keys = Array.of(f"{name}_keys", [*map(key_of, inputs)], "What names each input's fit", IntType(32, False))
        self.lows = Array.of(f"{name}_lows", [each.scale.low for each in inputs], "Each input's lowest code", kind)
        self.highs = Array.of(f"{name}_highs", [each.scale.high for each in inputs], "And its highest", kind)

    @property
    def arrays(self) -> list[Array]:
        return [self.built_in, self.keys, self.lows, self.highs]

    @property
    def decision_symbols(self) -> list[str]:
        own = "load check get sealed number built_in fits_end is_design take fit_at fitted place sum"
        return self.with_arrays([*STEPPING, *own.split()])
