"""HIL for frameworks that build their own firmware."""
