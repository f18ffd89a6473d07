"""Reads the input files of `start`."""
