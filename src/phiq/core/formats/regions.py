"""The largest uplink that each LoRaWAN region allows, from the regional parameters (RP002)."""

from phiq.core.errors import InputError

# Bytes of payload at 125 kHz, by spreading factor. A factor that is left out is not allowed.
_NO_DWELL_LIMIT = {7: 242, 8: 242, 9: 115, 10: 51, 11: 51, 12: 51}
_DWELL_400_MS = {7: 242, 8: 125, 9: 53, 10: 11}
PAYLOAD_LIMITS = {
    **dict.fromkeys(("EU868", "EU433", "IN865", "KR920", "RU864", "CN779"), _NO_DWELL_LIMIT),
    # A device in AU915 or AS923 starts under the dwell limit, though a network may lift it.
    **dict.fromkeys(("US915", "AU915", "AS923", "AS923-1", "AS923-2", "AS923-3", "AS923-4"), _DWELL_400_MS),
    "CN470": {7: 242, 8: 242, 9: 184, 10: 86, 11: 23},
}
NO_DUTY_CYCLE = ("US915", "AU915")


def find_region(name: str) -> str:
    """Return the region's name as PAYLOAD_LIMITS spells it, or raise InputError."""
    if (region := name.strip().upper().replace("_", "-")) not in PAYLOAD_LIMITS:
        raise InputError(f"region: there is no LoRaWAN region {name!r}; choose from {', '.join(PAYLOAD_LIMITS)}")
    return region


def payload_limit(region: str | None, spreading_factor: int) -> int:
    """Return the most bytes of payload: in this region or, with None, in every region with this spreading factor."""
    if region is None:
        return min(limits[spreading_factor] for limits in PAYLOAD_LIMITS.values() if spreading_factor in limits)
    if spreading_factor not in (limits := PAYLOAD_LIMITS[region]):
        raise InputError(
            f"{region} has no uplinks at SF{spreading_factor}; set spreading_factor to {max(limits)} or less"
        )
    return limits[spreading_factor]
