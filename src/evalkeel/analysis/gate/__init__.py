"""Decide against a baseline while the cases are being asked."""
