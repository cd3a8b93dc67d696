"""Hand-written C, the board table, and PlatformIO builds."""
