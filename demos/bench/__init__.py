"""Benchmarks: what to run, running it, the history, and what the figures mean."""
