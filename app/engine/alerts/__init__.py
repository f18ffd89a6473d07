"""Turns changes into alerts and callbacks."""
