"""What the two architectures share."""
