"""Tables in and out, and the backtest."""
