"""The `smtp` adapter type."""
