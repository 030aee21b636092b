"""The experiment file, its tasks and the frozen plan."""
