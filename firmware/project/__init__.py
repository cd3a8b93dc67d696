"""A generated folder, and the record of what phiq wrote in it."""
