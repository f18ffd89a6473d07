"""Adapters make one call and gather what happened. `app.policy.classify` says what it proves."""
