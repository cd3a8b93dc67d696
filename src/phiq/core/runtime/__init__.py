"""What a device does, in Python: the reference, and the fusion centre."""
