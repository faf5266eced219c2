"""Selection with a controlled false discovery rate."""
