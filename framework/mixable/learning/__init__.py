"""Predict, learn, delays, packs, scores and bounds. No I/O, no clock, no asyncio."""
