"""The scikit-learn estimators, the strategies around a search, and redoing a selection on other rows."""
