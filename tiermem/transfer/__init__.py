"""Bringing memories in and taking them out: import, export, backup and conversion."""
