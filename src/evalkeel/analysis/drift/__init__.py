"""Find lasting changes in a series of runs."""
