"""Finds and reads files that label spans of time, and places the spans on a log's rows."""
