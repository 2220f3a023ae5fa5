"""Bayes on text: spam, authorship, word segmentation and topics."""
