"""Anomaly designs, whose tables are filled from normal rows alone."""
