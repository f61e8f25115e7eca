"""What a mosaic of a field adds up to. It needs the `geo` extra."""
