"""A batch in words: its counts, its failures, and the highest and lowest items for each metric."""

from __future__ import annotations

import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum
from numbers import Real
from typing import TYPE_CHECKING, Any

from ..tables.cell_text import first_text
from ..transcript.metrics import number_text
from ..transcript.space import space_text
from ..transcript.watched import STATUSES
from .frame_summary import rows_text
from .metrics_summary import metric_lines
from .summary import LONGEST_SECRET, call_text, clip, summarise

if TYPE_CHECKING:
    import pandas as pd

    from ..transcript.call import Call
    from ..transcript.search_state import SearchState

_MOST_RANKED, _MOST_ERRORS, _MOST_NAMED, _MOST_RUNNING = 8, 8, 8, 16
_WHOLE_TABLE, _LEADERBOARD, _FIRST_ROWS, _COLUMNS, _BEST_TRIALS = 20, 40, 5, 16, 5


def batch_report(call: Call, budget: int) -> str:
    """What the model is told at the end."""
    table = _Table(call)
    ranks = list(table.ranks())
    shown = len(table.frame) if len(table.frame) <= _WHOLE_TABLE else 0 if ranks else _FIRST_ROWS
    sections = [call.error, table.counts(), *ranks, *table.failures(), *table.commonest()]
    return table.joined(sections, list(range(shown)), "The first rows:", budget)


def leaderboard(call: Call, budget: int) -> str:
    """What the model sees when it looks: how the items stand, and as many of their rows as fit."""
    table = _Table(call)
    pause = f"It is paused until the user presses Continue. {call.pause.reason}" if call.pause else ""
    sections = [pause, call.error, table.counts(), *table.ranks(), *table.failures(), *table.running()]
    begun = table.frame.index[table.frame["status"] != "queued"]
    return table.joined(sections, begun[-_LEADERBOARD:].tolist(), "The latest rows:", budget)


def interim_report(call: Call, budget: int) -> str:
    """What the model is told when it has asked to be woken in the middle of a search."""
    table = _Table(call)
    return table.joined([table.counts(), *table.ranks(), *table.failures()], [], "", budget)


class _Table:
    """A batch's rows at one moment, by position."""

    def __init__(self, call: Call) -> None:
        assert call.items
        self._call, self._items = call, call.items
        self.frame = call.items.frame().reset_index(drop=True)
        self._done = self.frame[self.frame["status"] == "done"]

    def counts(self) -> str:
        counts = self.frame["status"].value_counts()
        listed = ", ".join(f"{counts[status]:,} {status}" for status in STATUSES if status in counts)
        more = "" if self._items.inputs.total == len(self.frame) else " have been read"
        if search := self._items.search_state:
            more = more and (f" of {search.total:,}" if search.total else " so far")
        text = f"{len(self.frame):,} {'trials' if search else 'items'}{more}: {listed or 'none'}."
        if reused := self._items.reused:
            text += f"\nOf these, {reused:,} had ended before this run began, and were not run again."
        return text

    def ranks(self) -> Iterator[str]:
        if search := self._items.search_state:
            yield from self._best_trials(search)
            return
        for name, values in [pair for pair in self._measures() if pair[1].dtype.kind in "iuf"][:_MOST_RANKED]:
            high, low = values.index[int(values.argmax())], values.index[int(values.argmin())]
            yield f"Highest {name}: {number_text(values[high])}, {self._item(high, result=True)}"
            if high != low:
                yield f"Lowest {name}: {number_text(values[low])}, {self._item(low, result=True)}"

    def commonest(self) -> Iterator[str]:
        for name, values in self._measures()[:_MOST_RANKED]:
            if values.dtype.kind not in "iuf" and len(self.frame) > _WHOLE_TABLE:
                counts = Counter(map(_label, values))
                if None not in counts and len(counts) <= _MOST_NAMED:
                    yield f"{name}: " + ", ".join(f"{text} ({n:,})" for text, n in counts.most_common())

    def failures(self) -> Iterator[str]:
        alike: defaultdict[str, list[int]] = defaultdict(list)
        for position, error in self.frame["error"].dropna().items():
            alike[error].append(position)  # type: ignore[arg-type]
        ranked = sorted(
            alike.items(), key=lambda pair: (self.frame["status"][pair[1][0]] != "failed", -len(pair[1]))
        )
        for error, (first, *rest) in ranked[:_MOST_ERRORS]:
            others = ", ".join(map(self._id, rest[:_MOST_NAMED]))
            others += f" and {len(rest) - _MOST_NAMED:,} more" * (len(rest) > _MOST_NAMED)
            status, too = self.frame["status"][first].capitalize(), f" The same for {others}." * bool(rest)
            yield f"{status}: {self._item(first)}: {clip(' '.join(error[:400].split()), 200)}{too}"
        if left := sum(len(positions) for _, positions in ranked[_MOST_ERRORS:]):
            yield f"{left:,} more items have other errors."

    def running(self) -> Iterator[str]:
        for position in self.frame.index[self.frame["status"] == "running"][:_MOST_RUNNING]:
            lines = metric_lines(self._items.states[position].metrics)[:3]
            yield f"Running: {self._item(position)}" + "".join(f"\n  {line}" for line in lines)

    def joined(self, sections: list[str], positions: list[int], heading: str, budget: int) -> str:
        task_id = self._call.task_id
        ending = f"An item's id, such as {self._id(0)}, works wherever a task's id does."
        if self._call.status == "done":
            ending += f' The whole table has the reference "{task_id}".'
        room = budget - len(ending) - 1
        text = clip("\n".join(filter(None, sections)), room)
        while positions:
            rows = self._rows(positions)
            title = "All rows:" if len(positions) == len(self.frame) else heading
            if (longer := f"{text}\n{title}\n{rows_text(rows, labelled=True)}") == clip(longer, room):
                return f"{longer}\n{ending}"
            half = len(positions) // 2
            positions = positions[:half] if self._call.settled else positions[len(positions) - half :]
        return f"{text}\n{ending}"

    def _best_trials(self, search: SearchState) -> Iterator[str]:
        """For a search: its best trials, which parameters mattered, and how it was steered."""
        scores = search.goal.done_scores(self._items.states[: len(self.frame)])
        yield f"The best trials, by the {search.goal}:" if scores else f"No trial has a {search.goal} yet."
        for rank, at in enumerate(search.goal.ranked(scores)[:_BEST_TRIALS]):
            yield f"{number_text(scores[at])}, {self._item(at, result=rank == 0)}"
        with suppress(ImportError):  # A session may be opened where there is no Optuna.
            if shares := [f"{name} {share:.0%}" for name, share in self._items.importances().items()]:
                yield f"How much each parameter mattered: {', '.join(shares[:_COLUMNS])}."
        yield clip(f"The space is now {space_text(search.space)}.", 600)
        yield from (clip(str(change), 200) for change in search.changes[-_MOST_NAMED:])

    def _rows(self, positions: list[int]) -> pd.DataFrame:
        import numpy as np
        import pandas as pd

        from ..tables.dtypes import missing_in

        rows = self.frame.take(positions)
        missing = np.column_stack([missing_in(column) for _, column in rows.items()])
        fields = [name for (origin, _), name in self._items.columns.names.items() if origin == "result"]
        # A result that is spread over columns is not written out as well.
        missing[:, rows.columns == "result"] |= ~missing[:, rows.columns.isin(fields)].all(1, keepdims=True)
        shown = np.flatnonzero(~missing.all(0))[-_COLUMNS:]
        rows = rows.iloc[:, shown].astype(object).mask(missing[:, shown], "")
        rows = rows.map(_cell).set_axis(pd.Index(map(_cell, rows.columns), dtype=object), axis="columns")
        return rows.set_axis(list(map(self._id, positions))).rename_axis("id")

    def _measures(self) -> list[tuple[Any, pd.Series[Any]]]:
        """Of the items that are done: each metric, each field of the results, and the results."""
        names = [name for (origin, _), name in self._items.columns.names.items() if origin != "item"]
        found = ((name, _narrowed(self._done[name])) for name in [*names, "result"] if name in self._done)
        return [(_cell(name), values) for name, values in found if len(values)]

    def _id(self, position: int) -> str:
        return f"{self._call.task_id}_{position}"

    def _item(self, position: int, *, result: bool = False) -> str:
        call = call_text(self._call.name, self._items.inputs.arguments(position), 200)
        text = f"item {self._id(position)}, {call}"
        if result and (value := self._items.states[position].value) is not None:
            return f"{text}, which gave {' '.join(summarise(value, 240).split())}"
        return text


def _narrowed(values: pd.Series[Any]) -> pd.Series[Any]:
    """Without the missing ones. Of a column of objects that has numbers, only those that a float can hold."""
    from ..tables.dtypes import missing_in

    values = values[~missing_in(values)]
    if values.dtype != object:
        return values
    numbers = values[[isinstance(one, Real) and not isinstance(one, bool) and _fits(one) for one in values]]
    return numbers.astype(float) if len(numbers) else values


def _cell(value: object) -> str:
    return f"{value:.10g}" if isinstance(value, float) else clip(first_text(value, 200 + LONGEST_SECRET), 200)


def _fits(number: Any) -> bool:
    return isinstance(number, float) or bool(abs(number) <= sys.float_info.max)


def _label(value: Any) -> str | None:
    """The text of a value that may be one of a few classes."""
    return clip(str(value), 40) if isinstance(value, str | bool | Enum) else None
