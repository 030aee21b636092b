"""Running the cells of a wave."""
