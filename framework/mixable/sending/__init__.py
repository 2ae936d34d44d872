"""Turning files into records, and writing them to the input topics."""
