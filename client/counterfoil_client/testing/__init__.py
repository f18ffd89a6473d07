"""The pytest plugin, which gives an application's tests a throwaway Counterfoil server.

`plugin` holds the hooks and fixtures, `process` runs the server, and `server` has what tests call.
"""
