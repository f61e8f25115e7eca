"""Lay a trial's plots on each flight, though the flights lie a little apart on the map."""
