"""Where results are kept: the journals, the DuckDB database, and all the SQL."""
