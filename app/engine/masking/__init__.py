"""Masking of sensitive values in the runs that are shown."""
