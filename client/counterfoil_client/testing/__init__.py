"""The pytest plugin, which gives an application's tests a throwaway Counterfoil server.

The module `pytest_counterfoil` declares its fixtures. Here `session` has its hooks, `process` runs
the server, and `server` has what tests call.
"""
