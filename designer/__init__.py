"""Data or densities to a Design."""
