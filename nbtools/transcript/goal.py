"""What a search minimises or maximises, and a trial's score."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from .metrics import Series
from .outcome import Outcome
from .results import fields_of, numbers_for_tensors


@dataclass(frozen=True)
class Goal:
    #: A metric, a field of the result, or "result".
    name: str
    maximizes: bool

    def curve(self, state: Outcome) -> Series | None:
        """The trial's metric of that name, to which a table adds `_metric` if the name is taken."""
        series = state.metrics.series if state.metrics and self.name != "result" else {}
        return series.get(self.name) or series.get(self.name.removesuffix("_metric")) or None

    def reported(self, state: Outcome) -> float | None:
        """The trial's number for it, which may be NaN."""
        if curve := self.curve(state):
            return curve.values[-1]
        names = (self.name, self.name.removesuffix("_result"))
        found = [state.value] if self.name == "result" else [_field(state.value, name) for name in names]
        for value in numbers_for_tensors(found):
            if hasattr(value, "__float__") and not hasattr(value, "__len__"):
                with suppress(TypeError, ValueError, OverflowError):
                    return float(value)
        return None

    def score(self, state: Outcome) -> float | None:
        """Of a trial that is done or pruned, unless it is NaN."""
        score = self.reported(state) if state.is_kept else None
        return None if score is None or math.isnan(score) else score

    def ranked(self, scores: Mapping[int, float]) -> list[int]:
        """The positions, best first. A tie goes to the earlier trial."""
        return sorted(scores, key=lambda at: (-scores[at] if self.maximizes else scores[at], at))

    def done_scores(self, states: Iterable[Outcome]) -> dict[int, float]:
        """By position, for the trials that can win."""
        scores = {at: self.score(state) for at, state in enumerate(states) if state.status == "done"}
        return {at: score for at, score in scores.items() if score is not None}

    def __str__(self) -> str:
        return f"{'highest' if self.maximizes else 'lowest'} {self.name}"


def _field(result: Any, name: str) -> object:
    """A dot leads into a nested field."""
    fields = next(iter(fields_of([result])), None) or {}
    if name in fields:
        return fields[name]
    inside = ((value, name.removeprefix(f"{key}.")) for key, value in fields.items())
    found = (_field(value, rest) for value, rest in inside if rest != name)
    return next((value for value in found if value is not None), None)
