"""The rows that the engine reads and writes as it works."""
