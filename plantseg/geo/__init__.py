"""Georeferenced rasters and vectors. Everything here needs the `geo` extra."""
