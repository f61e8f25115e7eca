"""Prepare, open, pair and split labelled images."""
