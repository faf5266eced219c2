"""Scores on unseen rows, beside other ways to select."""
