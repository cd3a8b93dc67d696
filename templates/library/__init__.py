"""Renders the stand-alone C library."""
