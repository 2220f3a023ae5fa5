"""Reference implementations in plain pgmpy and scikit-learn, with none of our CPTs or inference."""
