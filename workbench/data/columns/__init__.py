"""Typing columns: from cells to values, in training and for new rows."""
