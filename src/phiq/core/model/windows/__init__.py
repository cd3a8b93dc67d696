"""Features of a window of samples: their arithmetic, and what it costs on a device."""
