"""Measures Counterfoil beside its peers and on large stores. See docs/reference/performance.md."""
