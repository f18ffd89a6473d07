"""Every change has one shape: load, ask policy, write the events with their projection."""
