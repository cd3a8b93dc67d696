"""Margin losses φ, and their f-divergences."""
