"""Parsing and deterministic grading."""
