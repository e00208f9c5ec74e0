"""What a suite's runs say about the suite itself."""
