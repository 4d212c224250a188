"""Reading other programs' files, and our own export."""
