"""Results and faults, read out of what programs printed."""
