"""Cases, suites, their file readers, and prompts."""
