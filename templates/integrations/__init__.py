"""A design inside another framework's firmware: one folder for each route."""
