"""Designing for noise, contamination and missing readings."""
