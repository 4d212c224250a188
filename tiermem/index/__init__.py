"""Embedders and vector indexes. Only the worker imports these."""
