"""The commands that people and programs give the engine."""
