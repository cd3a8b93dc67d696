"""Designs again and again, until the sensors are worth their cost or the design fits an image."""
