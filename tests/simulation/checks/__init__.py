"""Checks of the rules of evidence against the ledger and against what people really did."""
