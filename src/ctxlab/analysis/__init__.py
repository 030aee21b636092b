"""Statistics and verdicts: pure functions on frames."""
