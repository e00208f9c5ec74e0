"""Run the code in an answer against tests, in a sandbox."""
