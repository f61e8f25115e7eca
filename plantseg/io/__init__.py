"""One reader or writer for each kind of file."""
