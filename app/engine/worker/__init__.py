"""Claims due steps, sends them, and records what came of them."""
