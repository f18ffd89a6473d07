"""APScheduler jobs for lookups, retries, rate windows, lease expiry and deadlines."""
