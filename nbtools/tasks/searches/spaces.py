"""Reading a search's goal, limits, ranges and guesses as the user wrote them."""

from __future__ import annotations

import re
import sys
from collections import Counter
from collections.abc import Collection, Mapping
from contextlib import suppress
from numbers import Integral, Real
from typing import Any

from ...bounded_repr import BoundedRepr
from ...imported import is_instance
from ...transcript.goal import Goal
from ...transcript.search_state import SearchState
from ...transcript.space import Choices, Label, Params, Range, Space
from ..batches.inputs import Inputs

MAX_TRIALS, MAX_CHOICES = 100_000, 10_000
#: Optuna works with the width of a range, which must be a float too.
MAX_MAGNITUDE = 1e300
_FORMS = 'a list of choices, a range of integers, (low, high), (low, high, "log") or an Optuna distribution'
_REPR = BoundedRepr(60, items=8, levels=2)


def search_state_for(
    inputs: Inputs,
    space: object,
    minimize: object,
    maximize: object,
    trials: object,
    seconds: Any,
    prune: bool,
) -> SearchState:
    """`inputs` has the tool and its fixed arguments."""
    if (minimize is None) == (maximize is None):
        raise ValueError('A search has one goal. Give either minimize or maximize, as in minimize="loss".')
    if not isinstance(name := maximize if minimize is None else minimize, str) or not name:
        raise TypeError(
            f'The goal is the name of a metric, of a field of the result, or "result", not {name!r}.'
        )
    if trials is None and seconds is None:
        raise ValueError("A search needs an end. Give trials, seconds or both, as in trials=50.")
    if seconds is not None and not (_is_number(seconds) and seconds > 0):
        raise ValueError(f"seconds is a number above 0, not {seconds!r}.")
    given = _by_name(space, "space")
    _check_parameters(inputs, given)
    if name in given:
        raise ValueError(
            f'{name!r} is a parameter, and cannot be the goal. A metric of that name is "{name}_metric".'
        )
    read = {name: _domain(name, one) for name, one in given.items()}
    values = {name: one for name, one in read.items() if isinstance(one, list)}
    domains: Space = {name: one if isinstance(one, Range) else _choices(one) for name, one in read.items()}
    total = None if trials is None else count_of(trials)
    return SearchState(
        Goal(name, minimize is None), domains, values, total, seconds and float(seconds), bool(prune)
    )


def count_of(trials: object) -> int:
    if isinstance(trials, bool) or not isinstance(trials, Integral) or not 1 <= int(trials) <= MAX_TRIALS:
        raise ValueError(f"trials is a whole number from 1 to {MAX_TRIALS:,}, not {trials!r}.")
    return int(trials)


def narrower(search: SearchState, space: object) -> Space:
    """Each parameter keeps its kind, its scale and its step."""
    narrowed: Space = {}
    for name, given in _known(search, space, "space").items():
        first, wanted = search.first_space[name], _domain(name, given)
        if isinstance(first, Choices):
            if isinstance(wanted, Range):
                raise TypeError(f"{name} has choices, so give a list of some of them: {first}.")
            labels = [_label_of(search, name, first, value) for value in wanted]
            narrowed[name] = Choices(tuple(label for label in first.labels if label in labels))
            continue
        if isinstance(wanted, list):
            if len(wanted) > 1 or not _is_number(wanted[0]):
                raise TypeError(f"{name} has a range, so give (low, high), or a list of one number.")
            wanted = Range(wanted[0], wanted[0])
        narrowed[name] = _checked(name, first.between(wanted.low, wanted.high), given)
    return narrowed


def guess_for(search: SearchState, arguments: object) -> Params:
    """A number may lie outside its range."""
    guess: Params = {}
    for name, value in _known(search, arguments, "A guess").items():
        domain = search.first_space[name]
        if isinstance(domain, Choices):
            guess[name] = _label_of(search, name, domain, value)
        elif not _is_number(value) or (domain.is_integer and value % 1) or (domain.log and value <= 0):
            kind = "a whole number" if domain.is_integer else "a number"
            raise ValueError(f"{name} takes {kind}{' above 0' * domain.log}, not {_REPR(value)}.")
        else:
            _check_magnitude(name, value)
            guess[name] = int(value) if domain.is_integer else float(value)
    return guess


def _by_name(given: object, what: str) -> Mapping[str, Any]:
    if not isinstance(given, Mapping) or not given:
        raise TypeError(
            f"{what} is a dict with one or more parameters' names as its keys, not {_REPR(given)}."
        )
    return given


def _known(search: SearchState, given: object, what: str) -> Mapping[str, Any]:
    by_name = _by_name(given, what)
    if unknown := [name for name in by_name if name not in search.space]:
        raise ValueError(f"The search has no parameter {_listed(unknown)}. It has {_listed(search.space)}.")
    return by_name


def _check_parameters(inputs: Inputs, space: Mapping[str, Any]) -> None:
    named = [one.name for one in inputs.parameters if one.kind not in (one.VAR_KEYWORD, one.VAR_POSITIONAL)]
    takes_any = any(one.kind is one.VAR_KEYWORD for one in inputs.parameters)
    if unknown := [name for name in space if name not in named and not (takes_any and isinstance(name, str))]:
        raise TypeError(f"{inputs.name} has no parameter {_listed(unknown)}. It takes {_listed(named)}.")
    if both := [name for name in space if name in inputs.fixed]:
        raise TypeError(f"{_listed(both)} is both in the space and in fixed. Give it in one place.")
    inputs.job(dict.fromkeys(space))


def _domain(name: str, given: Any) -> Range | list[Any]:
    if is_instance(given, "optuna.distributions", "CategoricalDistribution"):
        given = list(given.choices)
    elif is_instance(given, "numpy", "ndarray") and given.ndim == 1:
        given = given.tolist()
    if isinstance(given, list | range) and not given:
        raise ValueError(f"{name} has no values: {given!r} is empty.")
    match given:
        case list() if len(given) > MAX_CHOICES:
            raise ValueError(f"{name} has more than {MAX_CHOICES:,} choices. Give a range.")
        case list():
            return list(given)
        case range():
            low, high = sorted((given[0], given[-1]))
            return _checked(name, Range(low, high, step=abs(given.step), is_integer=True), given)
        case tuple((low, high, *rest)) if _is_number(low) and _is_number(high) and rest in ([], ["log"]):
            return _checked(name, Range(float(low), float(high), log=bool(rest)), given)
    for kind, is_integer in (("FloatDistribution", False), ("IntDistribution", True)):
        if is_instance(given, "optuna.distributions", kind):
            return _checked(name, Range(given.low, given.high, given.log, given.step, is_integer), given)
    raise TypeError(f"The values of {name} are {_FORMS}, not {_REPR(given)}.")


def _checked(name: str, domain: Range, given: object) -> Range:
    _check_magnitude(name, domain.low, domain.high)
    if domain.low > domain.high:
        raise ValueError(f"{name} has no values: {_REPR(given)} is empty. Give the low end first.")
    if domain.log and domain.low <= 0:
        raise ValueError(f"{name} has a log scale, so its low end must be above 0, not {domain.low:g}.")
    return domain


def _check_magnitude(name: str, *numbers: float) -> None:
    if any(abs(number) > MAX_MAGNITUDE for number in numbers):
        raise ValueError(f"{name} is too large to search. Keep it from {-MAX_MAGNITUDE} to {MAX_MAGNITUDE}.")


def _choices(values: list[Any]) -> Choices:
    """A study takes only plain values, and cannot tell 1 from True."""
    is_plain = all(
        type(one) in (bool, int, str, type(None)) or (type(one) is float and one == one) for one in values
    )
    if is_plain and len(set(values)) == len(values):
        return Choices(tuple(values))
    seen: Counter[str] = Counter()
    labels = []
    for name in map(_name, values):
        seen[name] += 1
        labels.append(name if seen[name] == 1 else f"{name} #{seen[name]}")
    return Choices(tuple(labels))


def _name(value: object) -> str:
    """The same in another process."""
    name = value if isinstance(value, str) else getattr(value, "__name__", None)
    return name if isinstance(name, str) else re.sub(r" at 0x\w*", "", _REPR(value))


def _label_of(search: SearchState, name: str, choices: Choices, value: object) -> Label:
    """The value may be a choice, a copy of one, or its label."""
    pairs = list(zip(choices.labels, search.values[name], strict=True))
    for label, choice in sorted(
        pairs, key=lambda pair: (pair[1] is not value, type(pair[1]) is not type(value))
    ):
        with suppress(Exception):  # Arrays have no one answer.
            if choice is value or choice == value or label == _name(value):
                return label
    raise ValueError(
        f"{_REPR(value)} is no choice of {name}, and a search cannot gain one. It has {choices}."
    )


def _is_number(value: Any) -> bool:
    """One that a float can hold. `math.isfinite` raises for a larger integer."""
    is_real = isinstance(value, Real) and not isinstance(value, bool)
    return is_real and bool(abs(value) <= sys.float_info.max)


def _listed(names: Collection[object]) -> str:
    return ", ".join(map(repr, names)) or "none"
