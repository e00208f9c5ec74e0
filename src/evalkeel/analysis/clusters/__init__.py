"""Find the kinds of prompt that fail."""
