"""The types that all else shares: a case, messages, a completion, a score."""
