"""Atomic files, threads, ranks, signals and progress."""
