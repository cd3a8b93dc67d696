"""Finds a log's time column, and from it the order of the rows, the recordings and the period."""
