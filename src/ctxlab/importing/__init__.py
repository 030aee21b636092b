"""Results from another harness, read from a file and stored as a wave."""
