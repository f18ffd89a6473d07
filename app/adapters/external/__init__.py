"""The `external` adapter type."""
