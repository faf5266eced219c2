"""A selection's score on unseen rows, intervals, alternatives and false discoveries."""
