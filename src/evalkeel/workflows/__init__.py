"""Whole jobs, as the commands, the dashboard, the pytest plugin and Python users call them."""
