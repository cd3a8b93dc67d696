"""How well a design does."""
