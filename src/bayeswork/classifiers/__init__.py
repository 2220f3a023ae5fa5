"""scikit-learn classifiers for raw tables."""
