"""Finding the claims in LaTeX, Markdown and notebooks."""
