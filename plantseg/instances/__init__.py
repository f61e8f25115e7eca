"""Maps of instance ids: their overlaps, shapes and links across tiles."""
