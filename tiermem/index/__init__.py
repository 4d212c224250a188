"""The vector indexes. Only the worker imports these, except that `encrypt` discards ChromaDB's."""
