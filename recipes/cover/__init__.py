"""The recipe of `field-cover`, which gives each coarse pixel its share of plant."""
