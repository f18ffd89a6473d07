"""Rules for lists, conditions, waits, turns and rollbacks."""
