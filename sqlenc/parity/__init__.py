"""Compares another engine's features with DuckDB's."""
