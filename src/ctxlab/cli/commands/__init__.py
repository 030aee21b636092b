"""A module here is a command of the same name, run by its function `command`."""
