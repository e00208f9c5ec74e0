"""Evaluators of an application that retrieves: its ranking, its claims and its citations."""
