"""The `adapters` section of the definitions file."""
