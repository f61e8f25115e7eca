"""Find the scale of an image from a ruler or a marker in it, for either task."""
