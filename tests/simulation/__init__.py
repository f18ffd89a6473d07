"""The real engine and store among failing destinations, workers and people, from one seed."""
