"""Regret beside its bound: the ledger's account set against what each copy of the rule promises."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from mixable.api import Aggregator, Guarantee, Vector
from mixable.learning.learner import Learner

_FRACTIONS = (0.1, 0.25, 0.5)
_COUNTS = (
    "expired",
    "revised",
    "uncorrected",
    "left_out",
    "out_of_range",
    "replaced_forecasts",
    "repaired_forecasts",
)


@dataclass(frozen=True)
class Regret:
    """How much more was lost than by an expert, and the most it can be. None is no guarantee."""

    regret: float
    bound: float | None


@dataclass(frozen=True)
class ExpertRegret(Regret):
    # The scored rounds that the expert was awake for, weighted by confidence, and its loss on them.
    rounds: float
    mean_loss: float | None
    # An expert in shadow has no weight, and so no bound.
    shadow: bool = False


@dataclass(frozen=True)
class RegretReport(Mapping[str, ExpertRegret]):
    """One series' scores. As a mapping, it gives the regret to each expert present."""

    experts: dict[str, ExpertRegret] = field(default_factory=dict)
    guaranteed: bool = True
    # Why there is no guarantee, or what kind it is.
    remark: str = ""
    # Regret is the merged loss less this many times the expert's.
    factor: float = 1.0
    # The mean regret to the best fraction of the experts, by prior mass.
    quantiles: dict[float, Regret] = field(default_factory=dict)
    # For a rule that minds several losses, the regrets in the others.
    others: dict[str, dict[str, Regret]] = field(default_factory=dict)
    scored: int = 0
    mean_loss: float | None = None
    counts: dict[str, int] = field(default_factory=dict)

    def __getitem__(self, expert: str) -> ExpertRegret:
        return self.experts[expert]

    def __iter__(self) -> Iterator[str]:
        return iter(self.experts)

    def __len__(self) -> int:
        return len(self.experts)

    def verdict(self) -> str:
        return self.remark if self.guaranteed else f"no guarantee: {self.remark}"

    def as_json(self) -> dict[str, Any]:
        """Plain data, with infinities written as "inf" and "-inf"."""
        return dict(json_safe(msgspec.to_builtins(self)), remark=self.verdict())

    def __str__(self) -> str:
        lines = [
            f"{name}: regret {entry.regret:.6g}, "
            + ("no guarantee" if entry.bound is None else f"bound {entry.bound:.6g}")
            for name, entry in self.items()
        ]
        return "\n".join(filter(None, [*lines, self.verdict()]))


def json_safe(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): json_safe(item) for key, item in value.items()}
    return str(value) if isinstance(value, float) and math.isinf(value) else value


def regret_report(learner: Learner | None) -> RegretReport:
    if learner is None:
        return RegretReport()
    engine, names = learner.engine(), learner.program.experts
    ledger, joined = engine.ledger, engine.roster.joined
    rules = learner.rules()
    with np.errstate(all="ignore"):
        promises = [rule.guarantee() for rule, _ in rules]
    # A copy's promise covers an expert only if it knows of the expert's present stay.
    knows = [(joined > 0) & (known == joined) for _, known in rules]
    void = _why_void(learner, promises)
    regrets = ledger.regrets()
    bounds = None if void else ledger.unlearnt + _total([p.bounds for p in promises], knows)
    present = np.flatnonzero(joined).tolist()
    scored = (joined > 0) | (learner.program.shadows & (ledger.awake > 0))
    estimated = learner.program.game.estimated
    if (
        estimated
        and bounds is not None
        and (regrets > bounds + 1e-9 * (1 + abs(bounds)))[present].any()
    ):
        void, bounds = "the constants that were estimated for this game are wrong", None

    def expert(row: int) -> ExpertRegret:
        awake = max(float(ledger.awake[row]), 0.0)
        loss = _mean(ledger.expert_loss[row], ledger.expert_infinite[row], awake)
        bound = float(bounds[row]) if bounds is not None and joined[row] else None
        return ExpertRegret(float(regrets[row]), bound, awake, loss, shadow=not joined[row])

    def other(loss: str) -> dict[str, Regret]:
        regret, bound = (_total([p.others[loss][k] for p in promises], knows) for k in (0, 1))
        holds = not (void or engine.uncorrected)
        return {
            names[i]: Regret(float(regret[i]), float(bound[i]) if holds else None) for i in present
        }

    counts = {name: int(getattr(engine, name)) for name in _COUNTS}
    for rule, _ in rules:
        for name, count in rule.counts().items():
            counts[name] = counts.get(name, 0) + int(count)
    remarks = [promise.remark for promise in promises if promise.remark]
    if estimated:
        remarks.append("the game's constants were estimated numerically")
    if engine.uncorrected:
        remarks.append("revisions corrected the scores only, and the bound gains their effect")
    return RegretReport(
        experts={names[row]: expert(row) for row in np.flatnonzero(scored).tolist()},
        guaranteed=not void,
        remark=void or "; ".join(dict.fromkeys(remarks)),
        factor=ledger.factor,
        quantiles={}
        if void or not present
        else _quantiles(learner, [rule for rule, _ in rules], knows),
        others={loss: other(loss) for loss in (promises[0].others if promises else ())},
        scored=int(ledger.scored),
        mean_loss=_mean(ledger.total_loss, ledger.infinite_losses, ledger.scored),
        counts=counts,
    )


def _mean(total: float, infinite: float, count: float) -> float | None:
    return math.inf if infinite > 0 else float(total / count) if count > 1e-9 else None


def _total(parts: list[Any], knows: list[NDArray[np.bool_]]) -> Any:
    return sum(np.where(known, part, 0.0) for part, known in zip(parts, knows, strict=True))


def _why_void(learner: Learner, promises: list[Guarantee]) -> str:
    engine, rule = learner.engine(), learner.program.rule
    if rule.delays == "eager" and not rule.handles_delays:
        return "eager updates under delay can lose without limit"
    if engine.replaced_forecasts:
        return "the rule gave a forecast that was not finite, and the plain mean stood in"
    if engine.unsolved:
        return "in some round no forecast was found that agrees with the experts' answers to it"
    if engine.out_of_range and rule.needs_range:
        return "an outcome was outside the game's range"
    if engine.ledger.unlearnt_infinity:
        return "a round with an infinite loss was revised"
    return next((promise.remark for promise in promises if promise.bounds is None), "")


def _quantiles(
    learner: Learner, rules: list[Aggregator], knows: list[NDArray[np.bool_]]
) -> dict[float, Regret]:
    engine = learner.engine()
    regrets: Vector = engine.ledger.regrets()
    prior = engine.roster.prior * (engine.roster.joined > 0)
    best_first = np.argsort(-regrets, kind="stable")
    mass_before = np.empty(len(prior))
    mass_before[best_first] = np.cumsum(prior[best_first]) - prior[best_first]
    quantiles = {}
    for fraction in _FRACTIONS:
        group = (prior > 0) & (mass_before < fraction * prior.sum())
        bound = float(np.average(engine.ledger.unlearnt[group], weights=prior[group]))
        for rule, known in zip(rules, knows, strict=True):
            if (part := group & known).any():
                if (promised := rule.group_bound(part)) is None:
                    return {}
                bound += promised * float(prior[part].sum() / prior[group].sum())
        quantiles[fraction] = Regret(float(np.average(regrets[group], weights=prior[group])), bound)
    return quantiles
