"""Seeds in which people settle doubts from statements, and act on many steps at once."""
