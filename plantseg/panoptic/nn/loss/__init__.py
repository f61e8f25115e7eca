"""The training loss: Hungarian matching, point sampling, and each term."""
