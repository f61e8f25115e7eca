"""Generated herbarium sheets with exact masks, for tests, examples and extra training data."""
