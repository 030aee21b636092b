"""Parts of a report that only some waves have. A module here is one, and is found by itself.

Each has `build(db, wave, cells, design) -> Section | None`.
"""
