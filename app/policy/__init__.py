"""Every safety decision, as pure functions over frozen values. Standard library only."""
