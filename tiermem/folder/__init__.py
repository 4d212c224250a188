"""A memory folder: where it is, what is in it, and its settings."""
