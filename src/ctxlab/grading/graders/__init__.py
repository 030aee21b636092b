"""Built-in graders. A module here is a grader of the same name."""
