"""Checks of a game: above all, that what it claims for the bounds is true."""

from collections.abc import Callable, Iterator
from numbers import Real

import numpy as np

from mixable.api import Game, Matrix, Vector, weighted_mean
from mixable.mixer import Mixer
from mixable.testing.samples import Samples, interpreted, playable, require

_TRIALS = 400
_OUTCOMES = 8
_SLACK = 1e-7


def _samples(game: Game) -> Samples:
    samples = Samples(playable(game))
    loss: object = samples.game.loss(samples.forecasts[0], samples.outcomes[0])
    require(
        isinstance(loss, Real),
        f"`loss` must return one number, not {loss!r:.60}; its arguments are arrays, "
        "so a forecast of one number is `forecast[0]`",
    )
    return samples


def _panels(samples: Samples) -> Iterator[tuple[Vector, Matrix]]:
    for _ in range(_TRIALS):
        count = int(samples.random.integers(2, 5))
        forecasts = samples.some_forecasts(count)
        if samples.game.convex and samples.random.uniform() < 0.3:
            # A rate that is slightly too high shows only between close forecasts.
            forecasts[1:] += 0.9 * (forecasts[0] - forecasts[1:])
        yield samples.random.dirichlet(np.ones(count)), forecasts


def _losses(game: Game, forecasts: Matrix, outcome: Vector) -> Vector:
    return np.array([game.loss(forecast, outcome) for forecast in forecasts], np.float64)


def _at_most(loss: float, limit: float, scale: float = 1.0) -> bool:
    return bool(loss <= limit + _SLACK * (abs(limit) + scale) or loss == limit)


def _merging_holds(
    samples: Samples,
    claim: str,
    merge: Callable[[Vector, Matrix, Vector], None],
    eta: float = 0.0,
    factor: float = 1.0,
) -> None:
    """The merge loses at most `factor` times the mix loss, which at a rate of 0 is the mean."""
    game = samples.game
    translates = not all(map(game.accepts_forecast, samples.forecasts[:20]))
    for weights, forecasts in _panels(samples):
        merged = np.zeros(game.width)
        merge(weights, forecasts, merged)
        panel = f"the forecasts {forecasts.tolist()} with the weights {weights.tolist()}"
        require(
            translates or game.accepts_forecast(merged),
            f"{panel} give {merged.tolist()}, which is refused",
        )
        for outcome in samples.some_outcomes(_OUTCOMES):
            losses = _losses(game, forecasts, outcome)
            mixed = (
                -np.logaddexp.reduce(np.log(weights) - eta * losses) / eta
                if eta
                else weights @ losses
            )
            loss = game.loss(merged, outcome)
            require(
                _at_most(loss, factor * float(mixed), 1e-3 / eta if eta else 1e-3),
                f"{claim} does not hold: {panel} give {merged.tolist()}, which on the outcome "
                f"{outcome.tolist()} loses {loss:.9g}; the claim allows {factor * mixed:.9g}",
            )


def has_a_loss_for_all_that_it_accepts(game: Game) -> None:
    samples = _samples(game)
    for outcome in samples.some_outcomes(_TRIALS):
        forecasts, together = samples.some_forecasts(3), np.zeros(3)
        losses = _losses(samples.game, forecasts, outcome)
        case = f"the forecasts {forecasts.tolist()} and the outcome {outcome.tolist()}"
        require(not np.isnan(losses).any(), f"`loss` is NaN for one of {case}")
        samples.game.losses(forecasts, outcome, together)
        require(np.allclose(together, losses, 1e-9, 1e-12), f"`losses` is not `loss` for {case}")


def is_convex_with_that_gradient_if_it_says_so(game: Game) -> None:
    samples = _samples(game)
    game, slope = samples.game, np.zeros(samples.game.width)
    if not game.convex:
        return
    _merging_holds(samples, "`convex = True` (the default)", weighted_mean)
    for outcome in samples.some_outcomes(_TRIALS):
        one, other = samples.some_forecasts(2)
        middle = (one + other) / 2
        game.gradient(middle, outcome, slope)
        for step in (0.5, 0.01, -0.01):
            point = middle + step * (other - one)
            tangent = game.loss(middle, outcome) + slope @ (point - middle)
            loss = game.loss(point, outcome)
            require(
                not np.isfinite(tangent)
                or tangent <= loss + 1e-5 * (abs(loss) + abs(tangent)) + 1e-9,
                f"`gradient` at {middle.tolist()} on the outcome {outcome.tolist()} is "
                f"{slope.tolist()}, whose tangent passes above the loss at {point.tolist()}",
            )


def is_as_mixable_as_it_claims(game: Game) -> None:
    samples = _samples(game)
    game, best = samples.game, samples.game.mixable_eta
    for eta in (best, best / 4, best * 3) if best else (0.5, 2.0):
        if (factor := game.factor(eta)) is not None:

            def substitute(
                weights: Vector, forecasts: Matrix, out: Vector, eta: float = eta
            ) -> None:
                game.substitute(weights, forecasts, eta, out)

            claim = f"`mixable_eta` = {best:g}" if eta <= best else f"`factor({eta:g})`"
            _merging_holds(samples, claim, substitute, eta, factor)


def is_as_exp_concave_as_it_claims(game: Game) -> None:
    samples = _samples(game)
    if eta := samples.game.exp_concave_eta:
        _merging_holds(samples, f"`exp_concave_eta` = {eta:g}", weighted_mean, eta)


def keeps_within_its_spread(game: Game) -> None:
    samples = _samples(game)
    spread = samples.game.spread
    for outcome in samples.some_outcomes(100) if np.isfinite(spread) else ():
        found = float(np.ptp(_losses(samples.game, samples.some_forecasts(30), outcome)))
        problem = f"on the outcome {outcome.tolist()} two losses differ by {found:g}"
        require(_at_most(found, spread, 0), f"{problem}, and `spread` is {spread:g}")


def gives_the_same_numbers_compiled_or_not(game: Game) -> None:
    def play() -> list[object]:
        samples, merged = _samples(game), []
        mixer = Mixer(playable(game), "ml-poly" if game.convex else "aa")
        for target, outcome in enumerate(samples.some_outcomes(20)):
            forecasts = map(samples.as_given, samples.random.choice(samples.given, 3))
            merged.append(mixer.predict(dict(zip("abc", forecasts, strict=True)), target))
            mixer.learn(samples.as_given(outcome, outcome=True), target)
        return merged

    with interpreted():
        plain = play()
    require(np.allclose(np.array(play()), np.array(plain), 1e-6, 1e-9), "they differ")


CHECKS = (
    has_a_loss_for_all_that_it_accepts,
    is_convex_with_that_gradient_if_it_says_so,
    is_as_mixable_as_it_claims,
    is_as_exp_concave_as_it_claims,
    keeps_within_its_spread,
    gives_the_same_numbers_compiled_or_not,
)
