"""Keeps secrets and sensitive values out of what is stored and shown."""
