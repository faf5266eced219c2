"""Masks to scores. Knows no search. Other packages reach an objective only through `registry`."""
