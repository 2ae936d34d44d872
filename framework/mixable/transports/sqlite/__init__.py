"""The embedded log: one SQLite file that several processes can share."""
