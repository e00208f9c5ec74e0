"""Compare two runs on their paired cases."""
