"""Kinds of coding agent. A module here serves the scheme of its name."""
