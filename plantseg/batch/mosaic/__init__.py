"""A raster of any size in a batch: its tiles, its label files and its stages."""
