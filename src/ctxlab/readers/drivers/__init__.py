"""Drivers of chat models. A module here is the driver that a treatment names."""
