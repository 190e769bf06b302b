"""Dask arrays as input."""
