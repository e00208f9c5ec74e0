"""Checks on a series, the state of its alerts, and their delivery."""
