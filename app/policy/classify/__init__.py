"""Decides what a reply, or the lack of one, shows."""
