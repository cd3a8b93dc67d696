"""Caps on false alarms and on sending."""
