"""Lists, searches and counts."""
