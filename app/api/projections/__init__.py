"""Builds the JSON that the API, the console and the command line show."""
