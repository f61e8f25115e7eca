"""Find a marker of known size, and from it the scale and the slant of what it lies on."""
