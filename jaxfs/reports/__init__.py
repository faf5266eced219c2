"""Figures and pages, made from plain arrays and frames."""
