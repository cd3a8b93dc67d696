"""Designs that adapt to their site: by zeroing their inputs, or by learning what is normal."""
