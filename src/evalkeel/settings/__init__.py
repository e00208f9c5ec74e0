"""What `evalkeel.yaml`, flags and keyword arguments can set, as frozen objects."""
