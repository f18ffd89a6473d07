"""The `command` adapter type."""
