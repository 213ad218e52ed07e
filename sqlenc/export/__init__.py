"""Sends a model elsewhere: into a database, into files, or into a dbt project."""
