"""Counterfoil runs workflows with outside effects, and claims only what the evidence supports."""
