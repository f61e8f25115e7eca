"""The paper's network, with its targets, its loss and its decoding."""
