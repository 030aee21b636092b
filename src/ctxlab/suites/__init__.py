"""Seeded generators of built-in tasks. A module here is a suite of the same name."""
