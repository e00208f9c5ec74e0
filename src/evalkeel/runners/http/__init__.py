"""What the runners over HTTP share."""
