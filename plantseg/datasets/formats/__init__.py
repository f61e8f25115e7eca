"""Labels as labelling tools save them: outlines and run lengths, rather than images."""
