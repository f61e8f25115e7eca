"""What is measured of a result: plants, leaves, cover and rows."""
