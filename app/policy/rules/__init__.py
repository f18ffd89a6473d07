"""The rules of evidence: what may be sent, and what may be claimed."""
