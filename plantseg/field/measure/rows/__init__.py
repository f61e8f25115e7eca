"""Crop rows, found from the places of plants. Places are complex numbers, x + iy."""
