"""Decides whether a free-form reply gives a short reference as its answer."""
