"""What a person may do to a step or a run."""
