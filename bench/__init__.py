"""Benchmarks. Run one with `scripts/bench NAME`."""
