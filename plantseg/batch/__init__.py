"""`predict` and `count-leaves`: plan a batch, run its work units, and write its tables."""
