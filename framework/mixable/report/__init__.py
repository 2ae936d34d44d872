"""Charts, the HTML report of a backtest, and the pages of the live dashboard."""
