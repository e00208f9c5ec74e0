"""Call models on the workers of a Dask cluster."""
