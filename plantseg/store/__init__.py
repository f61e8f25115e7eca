"""Which files in an output folder are plantseg's, and which work is finished."""
