"""The labels, confirmations and form fields of each action."""
