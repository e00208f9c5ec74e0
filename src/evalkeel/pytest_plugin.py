"""The `evalkeel` fixture."""
