"""Shows runs without their sensitive values."""
