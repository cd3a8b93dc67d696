"""Brings a log to a lower sampling rate."""
