"""Secrets and sensitive fields in the definitions file."""
