"""Claims in LaTeX, Markdown and notebooks: finding, reading and fixing them."""
