"""The first-party aggregators."""
