"""Prefect tasks that do a wave's work. None persists its result, so none is ever cached."""
