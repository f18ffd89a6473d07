"""The engine makes every change: it loads a run, asks policy, and stores events and rows."""
