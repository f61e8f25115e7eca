"""Scripts that build the bundled models from public data. Run them from the source folder."""
