"""Linear Gaussian networks, and mixed ones with discrete variables too."""
