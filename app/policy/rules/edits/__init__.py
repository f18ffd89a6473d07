"""Rules for steps whose definitions were edited after they were sent."""
