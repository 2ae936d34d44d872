"""Running models and feeds, for the service and for backtests."""
