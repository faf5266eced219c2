"""Time and memory, beside a baseline in the same run."""
