"""Views and feature tables inside a database, from the first deploy to their removal."""
