"""Sign-in and the console's pages."""
