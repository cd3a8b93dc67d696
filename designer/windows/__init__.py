"""Designing from waveforms: cutting windows, and choosing their features together with Q and γ."""
