"""Searches that look at the table."""
