"""Similarity of meaning, by a local model or an embeddings endpoint."""
