"""A deployment's state as it lies in the log: read beside the running service, or changed."""
