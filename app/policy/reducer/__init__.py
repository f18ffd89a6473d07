"""Applies events to a run and its steps."""
