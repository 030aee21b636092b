"""Kinds of condition. A module here is named after the key that selects it."""
