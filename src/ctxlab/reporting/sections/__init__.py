"""Sections that only some reports have. Every module here is loaded as one.

Each has `build(db, wave, cells, design) -> Section | None`.
"""
