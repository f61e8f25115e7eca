"""The compositor: it lays real plants and leaves on new ground, so their labels are exact."""
