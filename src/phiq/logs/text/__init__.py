"""Reads text logs: tables, and the lines that a device prints."""
