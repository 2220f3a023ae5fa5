"""The interface that each kind of model implements, and the registry of kinds."""
