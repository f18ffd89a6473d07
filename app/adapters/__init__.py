"""Adapters send one request and return one observation. They decide nothing."""
