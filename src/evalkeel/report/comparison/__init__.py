"""What a comparison says, for every format to lay out."""
