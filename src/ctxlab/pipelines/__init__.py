"""The user's own function or HTTP service as a reader."""
