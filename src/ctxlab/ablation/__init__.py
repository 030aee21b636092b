"""Which items of a bundle do the work: a search, then verdicts on fresh calls."""
