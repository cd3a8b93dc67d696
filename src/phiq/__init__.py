"""From a labelled sensor log to verified, integer-only mote firmware."""
