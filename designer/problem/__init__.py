"""A log and a spec, made ready for the search."""
