"""Learning tables and graphs from data."""
