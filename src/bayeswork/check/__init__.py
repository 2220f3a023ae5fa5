"""Checking a document's printed values against our models and their reference implementations."""
