"""The Design, its parts, and the program that each device runs."""
