"""Reading, encoding and discretising data sets."""
