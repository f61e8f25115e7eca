"""Pixel geometry and colour."""
