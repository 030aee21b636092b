"""Prefect tasks that can refuse a wave."""
