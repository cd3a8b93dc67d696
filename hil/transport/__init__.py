"""The serial protocol, from bytes to answers."""
