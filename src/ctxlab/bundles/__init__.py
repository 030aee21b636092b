"""Bundles, and the ways to build them."""
