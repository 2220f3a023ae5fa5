"""Naive Bayes on scikit-learn's CategoricalNB, GaussianNB and MultinomialNB."""
