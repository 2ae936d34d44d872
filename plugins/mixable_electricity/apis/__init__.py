"""Feeds that poll the grids' APIs."""
