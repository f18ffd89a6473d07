"""The values that policy reasons about: runs, steps, attempts, contracts and plans."""
