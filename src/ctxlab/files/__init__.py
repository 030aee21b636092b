"""Users' files, read as people save them."""
