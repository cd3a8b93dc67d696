"""The steps that pipeline.py lists, and the Problem and the Draft that they work on."""
