"""Concepts and the associations between them."""
