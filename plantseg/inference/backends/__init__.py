"""Back ends run the network: the only step of prediction that needs a framework."""
