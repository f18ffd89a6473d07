"""Seeds whose workflows have lists, conditions, delays, signals, turns and rollbacks."""
