"""Renders the HTML report and certificate."""
