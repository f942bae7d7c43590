"""Places other than memory to hold the parts of a log: a folder on disk, or a Dask cluster."""
