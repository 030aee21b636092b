"""Coding agents as readers: the wire tap, `reach`, and tasks mined from git history."""
