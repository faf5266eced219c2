"""Cooperative co-evolution, as in PyCCEA: one cycle, and seven ways to group the features."""
