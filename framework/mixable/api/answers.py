"""Calling a model, whether it is sync or async, and putting its answers in one form."""

import asyncio
import inspect
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mixable.api.packs import Answer, Pack
from mixable.api.sources import Model
from mixable.errors import InputError
from mixable.limits import VALUE_WIDTH


async def resolved(result: Any) -> Any:
    """What a method gave, awaited if the method is async."""
    return await result if inspect.isawaitable(result) else result


async def ask(model: Model, pack: Pack) -> Answer:
    """Values [targets, experts, width] and confidence [targets, experts], which is 0 for sleepers.

    Raises `InputError` for an answer of the wrong form. The width is 0 if nothing says what it is.
    """
    given = await resolved(model.predict(pack))
    names, width = tuple(model.experts()), model.game.declared_width()
    if isinstance(given, list):
        answer = _from_rows(await _all_resolved(given), len(pack), names, width)
    else:
        answer = _from_arrays(given, (len(pack), len(names)) if names else (len(pack),), width)
    values, confidence = answer.value, answer.confidence
    confidence[np.isnan(values).all(axis=2)] = 0.0
    values[confidence == 0] = np.nan
    return answer


def asleep(targets: int, experts: int, width: int | None) -> Answer:
    shape = targets, experts or 1
    return Answer(np.full((*shape, width or 0), np.nan), np.zeros(shape))


async def _all_resolved(rows: list[Any]) -> list[Any]:
    if not any(map(inspect.isawaitable, rows)):
        return rows
    results = await asyncio.gather(*map(resolved, rows), return_exceptions=True)
    for result in results:
        if isinstance(result, BaseException):
            raise result
    return results


def _from_arrays(given: Any, shape: tuple[int, ...], width: int | None) -> Answer:
    answer = given if isinstance(given, Answer) else Answer(given)
    if answer.value is None:
        return asleep(shape[0], sum(shape[1:]), width)
    values, confidence = _numbers(answer.value), _numbers(answer.confidence)
    if values.shape == shape:
        values = values[..., None]
    if values.shape[:-1] != shape or not _fits(values.shape[-1], width):
        wanted = shape if width == 1 else (*shape, width or "any")
        raise InputError(f"its answer has the shape {np.shape(answer.value)}, not {wanted}")
    if confidence.shape not in ((), shape):
        raise InputError(f"its confidence has the shape {confidence.shape}, not {shape}")
    return Answer(
        values.reshape(shape[0], -1, values.shape[-1]),
        np.broadcast_to(confidence, shape).reshape(shape[0], -1).copy(),
    )


def _from_rows(rows: list[Any], count: int, names: Sequence[str], width: int | None) -> Answer:
    if len(rows) != count:
        raise InputError(f"it gave {len(rows)} answers for {count} targets")
    found = asleep(count, len(names), width)
    for row, given in enumerate(rows):
        for column, cell in _cells(given, names):
            answer = cell if isinstance(cell, Answer) else Answer(cell)
            if answer.value is None:
                continue
            value, confidence = _numbers(answer.value), _numbers(answer.confidence)
            if value.ndim == 0 and np.isnan(value):
                continue
            if value.ndim > 1 or not _fits(value.size, width):
                raise InputError(
                    f"a forecast has {width or 'a list of'} number(s), unlike {_shown(cell)}"
                )
            if confidence.ndim:
                raise InputError(f"a confidence is one number, unlike {_shown(answer.confidence)}")
            if not width:
                width, found = value.size, asleep(count, len(names), value.size)
            found.value[row, column], found.confidence[row, column] = value, confidence
    return found


def _cells(given: Any, names: Sequence[str]) -> list[tuple[int, Any]]:
    if given is None or not names:
        return [(0, given)]
    if isinstance(given, list | tuple) and len(given) == len(names):
        return list(enumerate(given))
    if not (isinstance(given, Mapping) and given.keys() <= set(names)):
        raise InputError(f"{_shown(given)} is not a mapping from its experts' names to forecasts")
    return [(column, given.get(name)) for column, name in enumerate(names)]


def _fits(length: int, width: int | None) -> bool:
    return length == width if width else 0 < length <= VALUE_WIDTH


def _numbers(given: Any) -> NDArray[np.float64]:
    try:
        array = np.asarray(given)
        if array.dtype.kind in "biufO":
            return np.array(array, np.float64)
    except TypeError, ValueError, OverflowError:
        pass
    raise InputError(f"{_shown(given)} is not a number, or an array of them")


def _shown(given: Any) -> str:
    return repr(given)[:60]
