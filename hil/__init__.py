"""Talking to a device, and checking it against the reference."""
