"""Models under test and judges: the contract, retries and pacing, and one module per back end."""
