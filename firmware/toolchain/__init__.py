"""Building and flashing with PlatformIO."""
