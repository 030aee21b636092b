"""Running commands in a bubblewrap sandbox, on a fresh copy of a task's files."""
