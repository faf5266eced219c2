"""A model on the chosen columns, to store and to predict with."""
