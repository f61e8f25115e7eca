"""Field trials: plots, their field book, results by treatment, and spray zones."""
