"""Naive Bayes on scikit-learn's CategoricalNB, GaussianNB, MultinomialNB and BernoulliNB.

Those estimators fit the parameters and compute the likelihoods. This package adds labelled input of mixed types,
missing values, the m-estimate and BDeu, and worked solutions.
"""
