"""Alerts to the team and callbacks to initiators, from a run's change to the message."""
