"""The `http` adapter type."""
