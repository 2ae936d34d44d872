"""Kafka and the embedded SQLite log, behind one contract."""
