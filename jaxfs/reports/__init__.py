"""Figures, pages, and the report on one selection."""
