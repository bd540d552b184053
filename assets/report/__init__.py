"""Figures as a file to send: a page, CSV or JSON."""
