"""Checking the numbers that a text prints against our models and the libraries."""
