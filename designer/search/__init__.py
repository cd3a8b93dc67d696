"""Finding the thresholds (Q) and the score tables (γ)."""
