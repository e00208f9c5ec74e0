"""Where a broken case first went wrong: in retrieval, in its tools, or in generation."""
