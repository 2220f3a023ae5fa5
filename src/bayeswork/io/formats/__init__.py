"""The network files of other tools."""
