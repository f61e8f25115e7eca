"""The recipe of the network that tells which task an image is for."""
