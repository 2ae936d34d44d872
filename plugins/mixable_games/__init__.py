"""The first-party games."""
