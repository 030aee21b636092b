"""The ways that a request travels to a server."""
