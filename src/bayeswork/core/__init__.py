"""Utilities shared by every kind of model: errors, labels, numbers, state codes and files."""
