"""Pure functions over rows: comparison, attribution, drift, clusters, calibration."""
