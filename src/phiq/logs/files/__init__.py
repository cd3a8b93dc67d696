"""Finds the log files that a user means, and reads classes and subjects from their names."""
