"""The HTML report and certificate."""
