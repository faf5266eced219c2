"""Frames to one validated, encoded table, with its target and its splits."""
