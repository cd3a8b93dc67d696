"""Checking a device against the reference."""
