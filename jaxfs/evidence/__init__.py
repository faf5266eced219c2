"""What can be said of a selection: its score on unseen rows, intervals, alternatives and false discoveries."""
