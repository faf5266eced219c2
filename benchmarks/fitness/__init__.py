"""How good an optimum each algorithm finds, by the search's own fitness."""
