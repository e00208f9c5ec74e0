"""Which of the changes between two runs broke the cases."""
