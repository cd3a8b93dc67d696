"""The Design, its file, the reference evaluation, errors, logs and specs."""
