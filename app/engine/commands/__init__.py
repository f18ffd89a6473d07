"""What people and programs ask the engine to do."""
