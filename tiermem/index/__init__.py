"""The vector indexes. Only the worker imports these."""
