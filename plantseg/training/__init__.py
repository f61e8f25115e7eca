"""The training loop, for either task."""
