"""The leaves on a sheet: finding, measuring and correcting them."""
