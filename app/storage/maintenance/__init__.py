"""Backups, moves, retention and verification."""
