"""Starting a service's sources."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, closing

from mixable.api import make_game
from mixable.config import Config
from mixable.sources.feed_runner import FeedRunner
from mixable.sources.live_models import Models
from mixable.sources.model_runner import ModelRunner
from mixable.times import zone


@asynccontextmanager
async def open_sources(config: Config) -> AsyncIterator[Models]:
    """Start the models. The feeds are only tried, so that every process refuses a slip in them."""
    timezone, game = zone(config.timezone), make_game(config.game)
    runners = [ModelRunner(settings, timezone, game, logged=True) for settings in config.experts]
    feeds = [FeedRunner(settings, timezone, logged=False) for settings in config.feeds]
    with closing(Models(runners)) as models:
        with ExitStack() as trial:
            await asyncio.gather(
                *(models.call(runner, runner.open) for runner in runners),
                *(asyncio.to_thread(trial.enter_context(closing(feed)).open) for feed in feeds),
            )
        yield models
