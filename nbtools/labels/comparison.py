"""Versions of the labels, side by side on the same answers."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np
import pandas as pd

from .grading import Grading
from .matching import match_answers
from .review_state import ReviewState, changed_inputs
from .statistics import chance_of
from .values import key_of, label_text
from .version import Version

#: The significance level: a difference with a higher p-value may be chance.
_LEVEL = 0.05


class Comparison:
    """It never changes: later answers need a new one."""

    def __init__(self, state: ReviewState, versions: dict[str, Version]) -> None:
        self._own, self._versions = state.labels, versions
        self._answered, self._scored = state.answered, state.scored()
        self._gradings = {name: self._grade(name, version) for name, version in versions.items()}

    def table(self) -> dict[str, list[Any]]:
        names = ("checked", "accuracy", "low", "high")
        columns = {name: [getattr(grading, name) for grading in self._gradings.values()] for name in names}
        return columns | {"cost": [version.cost for version in self._versions.values()]}

    def verdicts(self) -> list[str]:
        pairs = list(itertools.combinations(self._gradings, 2))
        lines = [self._verdict(one, other, len(pairs)) for one, other in pairs]
        if len(pairs) > 1:
            lines.append(f"Each p is multiplied by {len(pairs)}, the number of pairs.")
        for name, grading in self._gradings.items():
            if grading.failed:
                lines.append(
                    f"{name} has no label for {grading.failed:,} of the answered rows, which it leaves out."
                )
        return lines

    def disagreements(self) -> pd.DataFrame:
        """The rows to which two versions gave different labels, those with an answer first."""
        index = self._own.frame.index
        known: dict[str, int] = {}
        codes = np.array([_codes(version, index, known) for version in self._versions.values()])
        differ = codes.max(axis=0) > np.where(codes < 0, len(known), codes).min(axis=0)
        rows = sorted(np.flatnonzero(differ).tolist(), key=lambda row: row not in self._answered)
        inputs = self._own.frame[self._own.inputs].iloc[rows]
        labels = [one.labels.reindex(inputs.index).rename(name) for name, one in self._versions.items()]
        answers = [self._answered[row].value if row in self._answered else None for row in rows]
        return pd.concat([*labels, pd.Series(answers, inputs.index, object, "answer"), inputs], axis=1)

    def _grade(self, name: str, version: Version) -> Grading:
        given = {row: entry.given for row, entry in self._scored.items()}
        found, refused, columns, _ = match_answers(list(given.values()), version)
        if refused:
            raise ValueError(
                f"{len(refused):,} of the answers do not fit {name}, such as that for row "
                f"{label_text(refused[0].row)}. {changed_inputs(columns)}"
            )
        if given and not found:
            raise ValueError(f"{name} has none of the rows that were checked. It must have the same index.")
        theirs = {id(answer): row for row, answer in found.items() if version.has_label[row]}
        labels = {
            row: key_of(version.labels.iloc[theirs[id(one)]])
            for row, one in given.items()
            if id(one) in theirs
        }
        return Grading({row: entry.key for row, entry in self._scored.items()}, labels)

    def _verdict(self, one: str, other: str, pairs: int) -> str:
        first, second = self._gradings[one].is_right, self._gradings[other].is_right
        both = first.keys() & second.keys()
        wins, losses = (sum(a[row] > b[row] for row in both) for a, b in ((first, second), (second, first)))
        chance = min(1.0, pairs * chance_of(wins, losses))
        p = "p < 0.001" if chance < 0.001 else f"p = {chance:.2g}"
        counts = f"Of {len(both):,} rows, only {one} is right on {wins:,}, and only {other} on {losses:,}."
        if chance >= _LEVEL:
            return f"{counts} That could be chance ({p})."
        return f"{counts} {one if wins > losses else other} is better: that is unlikely to be chance ({p})."


def _codes(version: Version, index: pd.Index[Any], known: dict[str, int]) -> np.ndarray[Any, Any]:
    """For each of those rows, a number for its label, or -1 if it has none."""
    labels = version.labels
    if labels.dtype == object:  # It may hold lists, which have no hash.
        codes, keys = pd.factorize(np.array([key_of(label) for label in labels], object))
    else:
        codes, values = pd.factorize(labels, use_na_sentinel=False)
        keys = np.array([key_of(value) for value in values], object)
    numbers = np.array([known.setdefault(key, len(known)) for key in keys], int)
    own = np.append(np.where(version.has_label, numbers[codes], -1), -1)
    return np.asarray(own[labels.index.get_indexer(index)])
