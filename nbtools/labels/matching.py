"""Finding the rows that answers were given for, in data that may have changed since."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from .answer_file import GivenAnswer, by_row
from .version import Version


class Matched(NamedTuple):
    found: dict[int, GivenAnswer]
    #: The answers whose index label is now another row's, and the inputs in which those rows differ.
    refused: list[GivenAnswer]
    columns: list[str]
    #: How many answers are for index labels that the data lacks.
    absent: int


def match_answers(answers: list[GivenAnswer], version: Version) -> Matched:
    found, refused, partial, absent = {}, [], [], 0
    columns: dict[str, None] = {}
    for given in by_row(answers):
        if (position := version.find(given[0].row)) is None:
            absent += 1
            continue
        now = version.digests(position)
        if answer := next((one for one in given if not _differing(one.inputs, now)), None):
            found[position] = answer
            partial += [position] * bool(Counter(answer.inputs.values()) - Counter(now.values()))
        else:
            refused.append(given[0])
            columns |= dict.fromkeys(_differing(given[0].inputs, now))
    if refused:  # The columns that are left may agree by chance, as a language or a year would.
        refused += map(found.pop, partial)
    return Matched(found, refused, list(columns), absent)


def _differing(then: dict[str, str], now: dict[str, str]) -> list[str]:
    """Columns may have been renamed, and some either added or dropped, so long as one is left to compare."""
    if changed := [name for name in then if now.get(name, then[name]) != then[name]]:
        return changed
    fewer, more = sorted((Counter(then.values()), Counter(now.values())), key=Counter.total)
    return [] if fewer <= more and (fewer or not more) else sorted(then.keys() ^ now.keys())
