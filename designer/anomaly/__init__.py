"""Filling the tables from normal rows alone."""
