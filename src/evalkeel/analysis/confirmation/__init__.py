"""What asking the suspect cases again shows."""
