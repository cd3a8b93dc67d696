"""Features of a window of samples: their arithmetic in numpy and in C, and what it costs."""
