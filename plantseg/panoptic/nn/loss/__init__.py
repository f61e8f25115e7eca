"""The training loss: targets, matching, and each term."""
