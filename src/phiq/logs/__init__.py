"""Reads log files into a Log."""
