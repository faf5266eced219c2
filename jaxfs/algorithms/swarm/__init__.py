"""Algorithms whose agents move, drawn towards the best positions known."""
