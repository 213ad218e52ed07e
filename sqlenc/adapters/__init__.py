"""Models from what other libraries have fitted."""
