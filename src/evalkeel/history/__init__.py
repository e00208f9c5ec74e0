"""The index of finished runs, and baselines."""
