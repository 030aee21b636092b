"""Reports for the terminal, JSON and HTML."""
