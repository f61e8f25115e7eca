"""Networks that predict one set of queries for plants, and another for leaves."""
