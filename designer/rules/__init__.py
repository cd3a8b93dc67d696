"""Sets a design's rule, and its cap on false alarms."""
