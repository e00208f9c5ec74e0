"""Find the answer that a reply gives, in Chinese or English. Nothing here sees the reference."""
