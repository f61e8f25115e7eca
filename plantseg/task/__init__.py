"""`Task`, and the types of its parts.

Every image takes one path: read, preprocess, forward, postprocess, measure, store. A task supplies
the steps that know about plants, in NumPy. `R` is its result type, which its labels share, so the
same code reads, writes, measures and scores both.
"""
