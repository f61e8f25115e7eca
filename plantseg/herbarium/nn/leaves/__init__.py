"""The network that finds each leaf, with its targets and its loss. `organs/` decodes its maps."""
