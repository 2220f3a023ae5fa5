"""Pictures of networks, cluster trees and Bayes-ball paths. `dot` has the pieces for other kinds."""

from bayeswork.explain.pictures.graphs import draw_cluster_tree, draw_moral_graph, draw_paths
from bayeswork.explain.pictures.network_picture import draw_network
from bayeswork.explain.pictures.picture import Picture
from bayeswork.explain.pictures.scene import Scene

__all__ = ["Picture", "Scene", "draw_cluster_tree", "draw_moral_graph", "draw_network", "draw_paths"]
