"""The part of a library that zeroes or learns: hand-written C from firmware/site, and the constants that it needs."""

from importlib.resources import files

from phiq.core.formats import site_record
from phiq.core.model import site
from phiq.core.model.design import Design
from phiq.templates.ctext import Array, c_type, literal


class SiteCode:
    def __init__(self, design: Design, calibrated: bool) -> None:
        assert design.adaptation
        own, watched, kept = design.adaptation, design.watched_type, site_record.stored_type(design)
        wide = 64 if kept.bits == 32 else 32
        self.kept, self.wide, self.size = c_type(kept), f"int{wide}_t", site_record.record_size(design, calibrated)
        self.types = {"watched": c_type(watched), "kept": self.kept, "span": f"uint{kept.bits}_t"}
        self.numbers: dict[str, int | str] = {
            "WATCHED": len(own.channels),
            "COLUMNS": len(type(own.channels[0]).model_fields),
            "HIGHEST": literal(watched.high),
            "STRETCH": own.length,
            "UNLIKE_SHARE": site.UNLIKE_SHARE,
            "MODES": design.learn.modes if design.learn else 1,
            "ENTRY_NUMBERS": site_record.entry_numbers(design),
            "SITE_AT": site_record.start_of(design, calibrated),
            "RECORD_SIZE": self.size,
            "READ_KEPT": f"READ{kept.bits}",
        }
        sources = ["stretch", "record"]
        if learn := design.learn:
            self.numbers |= {"LEAST_PEAK": learn.least, "MOST_PEAK": learn.most, "MARGIN": f"{learn.margin}u"}
            self.numbers |= {"MARGIN_SHIFT": site.MARGIN_SHIFT, "STEPS": site.STEPS, "FARTHEST": site.FARTHEST}
            self.numbers |= {"BEYOND": learn.beyond, "ENTRY(site)": "(site)->ranges"}
            self.numbers["SIDES(site, channel)"] = "(site)->sides[channel]"
            sources.append("learn")
        if zero := design.zero:
            drift = " + (site)->drifts[input]" if zero.track else ""
            self.types |= {"wide": self.wide, "product": f"uint{wide}_t"}
            self.numbers |= {
                "LOWEST": f"(({self.wide}){literal(watched.low)})",
                "HAS_RATIOS": int(any(each.ratio for each in zero.channels)),
                "ENTRY(site)": "(site)->entry",
                "SIDES(site, channel)": "BOTH_SIDES",  # A brief event hardly moves a mean.
                "BASELINE(site, input)": f"(({self.wide})(site)->entry[input]{drift})",
                **({"TRACK": f"UINT32_C({zero.track})"} if zero.track else {}),
            }
            sources += ["zero", "track"] if zero.track else ["zero"]
        columns = ", ".join(type(own.channels[0]).model_fields)
        limits = [int(number) for each in own.channels for _, number in each]
        self.arrays = [Array.of("phiq_site_limits", limits, f"For each channel: {columns}", kept)]
        self.source = "\n".join((files("phiq.firmware") / "site" / f"{name}.c").read_text("utf-8") for name in sources)
