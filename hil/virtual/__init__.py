"""A running node for users to try: behind a port, or in a test."""
