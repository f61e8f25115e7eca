"""Find a model, and run it on images."""
