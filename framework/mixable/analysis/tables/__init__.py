"""Files and data frames, read into one checked form."""
