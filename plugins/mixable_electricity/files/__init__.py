"""The grids' export files as they are shipped, and any other table of demand."""
