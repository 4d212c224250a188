"""The truth. All SQL lives in this package."""
