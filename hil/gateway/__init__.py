"""Packets arriving at a computer."""
