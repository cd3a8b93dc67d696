"""Renders a Design as text. Python makes the decisions, and Jinja only arranges the text."""
