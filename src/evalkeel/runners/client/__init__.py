"""All that goes around a call: retries, pacing, cost and the cache."""
