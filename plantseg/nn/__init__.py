"""The torch code that both tasks share."""
