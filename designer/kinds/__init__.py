"""What a design answers with: a class, a number or an anomaly. pipeline.py chooses one of these modules."""
