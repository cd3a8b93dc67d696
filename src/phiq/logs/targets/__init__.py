"""Reads the number that a design estimates: from a column of the log, or from a reference instrument's own file."""
