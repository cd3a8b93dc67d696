"""Checking the running firmware, from its sensors to its alarm pin."""
