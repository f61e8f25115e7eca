"""The scoring loop that `eval`, validation and studies share."""
