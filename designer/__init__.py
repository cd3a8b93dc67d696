"""Makes a Design from a log, or from each class's distributions."""
