"""What users store and what devices send, each versioned apart from the model."""
