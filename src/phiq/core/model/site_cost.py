"""What zeroing or learning adds to a decision on an ATmega328P, with its store. The prices are from real builds."""

from typing import NamedTuple

from phiq.core.model.design import Design


class SiteCost(NamedTuple):
    flash: int = 0
    ram: int = 0
    cycles: int = 0
    """For a decision of a ready node whose readings are normal, and which has one mode."""
    worst_cycles: int = 0


def site_cost(design: Design) -> SiteCost:
    if not design.adaptation:
        return SiteCost()
    count, wide = len(design.adaptation.channels), design.watched_type.bits == 32
    if not (zero := design.zero):
        if wide:
            return SiteCost(2560 + 24 * count, 16 + 9 * count, 340 + 330 * count, 360 + 720 * count)
        return SiteCost(2240 + 12 * count, 14 + 5 * count, 260 + 210 * count, 280 + 480 * count)
    ratios, tracks = sum(each.ratio for each in zero.channels), bool(zero.track)
    cycles = (200 + 60 * tracks + (280 if wide else 70) * count) + (1150 if wide else 750) * ratios
    flash = (2680 + 1020 * tracks + 720 * (ratios > 0)) if wide else (2200 + 380 * tracks + 160 * (ratios > 0))
    ram = 12 + 4 * tracks + (20 + 8 * tracks if wide else 10 + 4 * tracks) * count
    return SiteCost(flash + (36 if wide else 18) * count, ram, cycles, cycles + (800 + 650 * tracks) * count)
