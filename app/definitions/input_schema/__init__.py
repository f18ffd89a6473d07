"""Checks a run's input against its workflow's JSON Schema."""
