"""Loads counterfoil.yaml and compiles it into contracts, workflows and rules."""
