"""Algorithms that breed a population."""
