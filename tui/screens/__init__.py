"""One screen for each file."""
