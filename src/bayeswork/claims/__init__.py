"""Claims in files and in texts, their verdicts, and the lecture examples."""
