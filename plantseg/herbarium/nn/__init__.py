"""The networks and loss of the herbarium task, in torch."""
