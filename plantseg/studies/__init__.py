"""Variants of a model, trained over repeated splits or seeds, and their statistics."""
