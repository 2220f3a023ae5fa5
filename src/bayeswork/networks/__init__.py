"""The networks that users hold."""
