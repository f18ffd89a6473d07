"""The server that the client's pytest plugin starts. Each test gets a new, temporary store."""
