"""Kinds of reader. A module here serves the scheme of the same name, such as `ollama:`."""
