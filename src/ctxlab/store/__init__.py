"""The journal and the DuckDB database."""
