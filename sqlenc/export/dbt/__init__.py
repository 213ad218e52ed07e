"""Exports a model into a dbt project."""
