"""Recording logs and calibrating units."""
