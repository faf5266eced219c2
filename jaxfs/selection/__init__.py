"""The scikit-learn estimators, `assess`, and redoing a selection on other rows."""
