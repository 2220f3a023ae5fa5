"""Pictures of networks, cluster trees and Bayes-ball paths."""

from bayeswork.explain.pictures.graphs import draw_cluster_tree, draw_moral_graph, draw_network, draw_paths
from bayeswork.explain.pictures.picture import Picture

__all__ = ["Picture", "draw_cluster_tree", "draw_moral_graph", "draw_network", "draw_paths"]
