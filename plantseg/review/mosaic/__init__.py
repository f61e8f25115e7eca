"""A mosaic on the review page, which is shown, edited and measured a few blocks at a time.

These modules need the `geo` extra.
"""
