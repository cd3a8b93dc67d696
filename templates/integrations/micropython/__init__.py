"""A design as one MicroPython module."""
