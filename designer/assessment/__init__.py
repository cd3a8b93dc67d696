"""Measures how well a design does."""
