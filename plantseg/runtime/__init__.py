"""Devices, model files, output folders and the batch pipeline, for either engine."""
