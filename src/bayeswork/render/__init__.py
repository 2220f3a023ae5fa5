"""Worked solutions as text, LaTeX and HTML, and pictures by Graphviz."""
