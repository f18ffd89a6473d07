"""Compares an adapter's steps with a statement that was exported from its destination."""
