"""The site stage: whether a device zeroes or learns just as the reference does."""
