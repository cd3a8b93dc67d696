"""The styles in which the quantizers and the score tables are written in C. All are exact."""
