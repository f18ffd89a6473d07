"""Timers, retention, restores and verification."""
