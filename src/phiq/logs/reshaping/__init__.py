"""Brings sheets to one shape: a row for each sample, and a column for each sensor."""
