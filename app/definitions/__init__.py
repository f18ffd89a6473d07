"""counterfoil.yaml, read into contracts, workflows and rules."""
