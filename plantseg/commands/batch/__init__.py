"""The batch that `predict` and `count-leaves` both are."""
