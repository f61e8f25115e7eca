"""The datasets that the bundled models are trained on, made from public sets."""
