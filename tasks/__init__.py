"""Prefect tasks that do a wave's work."""
