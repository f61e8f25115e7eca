"""The networks, losses and query post-processing of the panoptic task, in torch."""
