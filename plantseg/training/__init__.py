"""The one trainer, for either engine."""
