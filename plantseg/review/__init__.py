"""`plantseg review`: a local page on which a person checks and corrects a batch."""
