"""The search for more than two classes: shared thresholds, and a score for each class."""
