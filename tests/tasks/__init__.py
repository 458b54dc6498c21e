"""A package, so that the Dask cluster, which is busy even when idle, ends with its last test."""
