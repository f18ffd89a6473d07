"""The `record` adapter type."""
