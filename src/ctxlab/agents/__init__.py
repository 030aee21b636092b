"""Coding agents as readers: the lock, the wire tap, and tasks mined from git history."""
