"""Log files to a Log."""
