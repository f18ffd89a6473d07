"""A seeded simulation of the real engine, with failing destinations, workers and people."""
