"""Decides what may be sent, and which state the evidence supports."""
