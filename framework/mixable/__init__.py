"""Merge many experts' forecasts into one that is provably nearly as good as the best."""
