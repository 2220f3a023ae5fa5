"""Claims, their verdicts, and the lecture examples."""
