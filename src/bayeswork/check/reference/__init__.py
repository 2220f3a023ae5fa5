"""Reference implementations in plain pgmpy and scikit-learn, independent of our CPT arrays and inference."""
