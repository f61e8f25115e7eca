"""The recipe of `herbarium-sheets`."""
