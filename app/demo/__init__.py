"""A sample shop, and the unreliable destinations that it orders from."""
