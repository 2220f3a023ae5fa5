"""Word segmentation and topic models."""
