"""Finding, reading and splitting images and labels, for either engine."""
