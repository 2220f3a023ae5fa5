"""Naive Bayes on scikit-learn's CategoricalNB, GaussianNB, MultinomialNB and BernoulliNB.

Those estimators fit the parameters and compute the likelihoods. This package adds labelled input of mixed types,
missing values, the m-estimate and BDeu, and worked solutions.

    classifier        NaiveBayes, for tables: a CategoricalNB or a GaussianNB for each column
    features          the wrappers of those two estimators, and their sufficient statistics
    text_classifier   TextClassifier: a MultinomialNB or a BernoulliNB on a bag of words
    authorship        Authorship: a MultinomialNB on function words
    word_counts       the document-term matrix, from CountVectorizer
    explain           the worked solutions
    questions         answers to questions such as P(Play=yes | Outlook=sunny)
"""
