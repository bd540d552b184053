"""Benchmarks. Each prints ratios from one run; see docs/internals/performance.md."""
