"""Compares uploaded statements with the store, and keeps the result until it is applied."""
