"""The parts of `study`: its recipe, its runs, and their comparison."""
