"""Networks that map a sheet to one plant logit per pixel."""
