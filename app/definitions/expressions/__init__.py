"""The `{{ … }}` expressions of the definitions file."""
