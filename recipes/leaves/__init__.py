"""Build the bundled model herbarium-leaves."""
