"""Records what guarded jobs and destinations report."""
