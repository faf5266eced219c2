"""Searches to measure the others against."""
