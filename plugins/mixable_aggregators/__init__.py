"""The first-party aggregators."""

from collections.abc import Callable

from mixable.api import Aggregator, hookimpl
from mixable_aggregators.aa import AA
from mixable_aggregators.aa_variants import EWA, FixedShare, VariableShare, WeightedMajority
from mixable_aggregators.defensive import Defensive
from mixable_aggregators.hedge import AdaHedge, Hedge, WeakAA
from mixable_aggregators.kalman import Kalman
from mixable_aggregators.mixed_supermartingale import MixedSupermartingale
from mixable_aggregators.ml_poly import MLPoly
from mixable_aggregators.ogd import OGD
from mixable_aggregators.ridge import AAR, Ridge
from mixable_aggregators.second_order import BOA, MLProd
from mixable_aggregators.squint import Squint

AGGREGATORS: tuple[type[Aggregator], ...] = (
    AA,
    EWA,
    WeightedMajority,
    FixedShare,
    VariableShare,
    WeakAA,
    Hedge,
    AdaHedge,
    Squint,
    MLPoly,
    MLProd,
    BOA,
    OGD,
    Ridge,
    AAR,
    Kalman,
    Defensive,
    MixedSupermartingale,
)


@hookimpl
def register_aggregators(register: Callable[[type[Aggregator]], None]) -> None:
    for aggregator in AGGREGATORS:
        register(aggregator)
