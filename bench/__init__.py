"""Benchmarks. Each prints ratios from one run; see docs/performance.md."""
