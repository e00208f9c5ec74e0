"""Evaluators that need no model: one module each."""
