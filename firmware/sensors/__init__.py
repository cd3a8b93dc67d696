"""Named sensors: each chip's description, and the one driver that runs them all."""
