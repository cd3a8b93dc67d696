"""The gate: whether a new design is at least as good as an old one, and within its limits."""
