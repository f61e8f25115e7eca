"""Readers and writers of images and label images."""
