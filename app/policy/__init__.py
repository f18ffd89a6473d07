"""Makes every safety decision, in pure functions that use only the standard library.

"Rule N" in this package refers to the rules of evidence in docs/start/concepts.md.
"""
