"""Prepares a log and a spec for the search."""
