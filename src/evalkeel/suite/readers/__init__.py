"""Read cases from files, as people write them."""
