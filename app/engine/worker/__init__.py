"""The worker claims due steps, makes their calls and records the results."""
