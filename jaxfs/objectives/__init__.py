"""Masks to scores. Nothing here knows of a search."""
