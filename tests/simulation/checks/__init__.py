"""The rules of evidence, held against the ledger and against what people really did."""
