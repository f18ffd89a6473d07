"""A soak test: real processes, killed at seeded moments, call a destination that fails."""
