"""Images of one scene over time: their order, their tracks, and the growth that they show."""
