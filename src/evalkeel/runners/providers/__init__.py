"""The services and applications that can be called."""
