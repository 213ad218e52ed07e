"""Where rows are and queries run: frames, files, DuckDB and other databases."""
