"""Shows a model to people."""
