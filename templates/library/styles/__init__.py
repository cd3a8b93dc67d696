"""The ways of writing Q and γ in C. All are exact."""
