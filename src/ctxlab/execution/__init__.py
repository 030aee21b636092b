"""Running a frozen plan: sending its cells, grading the replies and writing the rows."""
