"""Crops, weeds and their leaves, after Darbyshire, Sklar and Parsons (2024)."""
