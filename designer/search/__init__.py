"""Finding Q and γ."""
