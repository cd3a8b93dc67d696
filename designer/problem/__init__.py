"""What the search works from: rows, options, folds, scales and the sampling period."""
