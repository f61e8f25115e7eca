"""Stitch and measure a mosaic of a field. This needs the `geo` extra."""
