"""`serve` and `worker`, and the processes that they run."""
