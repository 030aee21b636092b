"""Coding agents as readers: the recording proxy, `reach`, and tasks mined from git history."""
