"""The actions that a person can take on a step or a run. Start with spec.py."""
