"""Reads tables from the files that people save: CSV, TSV, xlsx and JSON Lines."""
