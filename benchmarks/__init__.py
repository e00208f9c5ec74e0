"""Measurements of speed, memory and agreement. Run one with `python -m benchmarks.NAME`."""
