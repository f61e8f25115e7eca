"""Networks that answer with a set of queries for plants, and another for leaves."""
