"""Each module here is a scheme for pipelines, and defines `Spec`."""
