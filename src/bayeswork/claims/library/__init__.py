"""The library's side of a check: plain pgmpy and scikit-learn, with none of our tables or arithmetic."""
