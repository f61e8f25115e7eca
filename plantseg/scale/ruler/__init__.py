"""Read the scale of a sheet from its ruler: search, follow the marks, and name their unit."""
