"""Scores of single features that need no model, and the discretisation that they rest on."""

from jaxfs.filters.discretisation import MDLDiscretizer
from jaxfs.filters.scores import fisher_score, gain_ratio, information_gain, symmetric_uncertainty

__all__ = ["MDLDiscretizer", "fisher_score", "gain_ratio", "information_gain", "symmetric_uncertainty"]
