"""The algorithm protocol and the loops that drive it. Knows an evaluator only through its protocol."""
