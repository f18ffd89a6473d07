"""A shop that guards its charges, and starts a run with each order."""
