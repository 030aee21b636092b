"""Proof that a bundle reached the model."""
