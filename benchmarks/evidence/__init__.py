"""Whether intervals, tests and warnings hold where the answer is known."""
