"""The recipe of the bundled field model. Run it as `python -m recipes.field`."""
