"""Parameter and structure learning, and networks as scikit-learn estimators."""
