"""Rules for the rows of a file from which runs are started."""
