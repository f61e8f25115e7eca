"""From the network's outputs to one consistent result."""
