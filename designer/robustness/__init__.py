"""Designing for drift, noise and missing readings."""
