"""Making test vectors for a design, and comparing a device's answers to them with the reference."""
