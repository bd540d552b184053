"""Rebuilds a board's platform and card image from Avnet's sources."""
