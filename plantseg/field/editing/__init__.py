"""The views and tools with which `review` corrects plants and leaves."""
