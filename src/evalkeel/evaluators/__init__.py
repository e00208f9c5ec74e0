"""Evaluators: the contract, answer extraction, rules, embeddings, judges and sandboxed tests."""
