"""The training data of `herbarium-sheets`."""
