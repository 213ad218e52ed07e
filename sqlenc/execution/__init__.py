"""Computes a model's lookups, and runs its compiled query in DuckDB."""
