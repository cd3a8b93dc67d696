"""A Design to text. Python decides, Jinja arranges."""
