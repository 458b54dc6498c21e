"""The state of a search: its goal, its space, the trials so far, and each change that was made to it."""

from __future__ import annotations

import math
import threading
import time
import uuid
from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple

from .goal import Goal
from .space import Choices, Domain, Params, Range, Space, params_text, space_data, space_from, space_text
from .watched import Watched

Who = Literal["user", "agent"]


class Trial(NamedTuple):
    #: Unique in any checkpoint or study. One that tries a guess has the id of the change that added it.
    id: str
    params: Params


class SearchChange(NamedTuple):
    """One `narrow`, `add` or `extend`, as plain data."""

    id: str
    kind: Literal["narrow", "add", "extend"]
    #: The ranges, as `space_data` gives them; the guess; or how many trials more, and the new total.
    detail: Any
    by: Who
    #: How many trials had begun.
    at: int

    def __str__(self) -> str:
        match self.kind:
            case "narrow":
                what = f"set {space_text(space_from(self.detail))}"
            case "add":
                what = f"added the guess {params_text(self.detail)}"
            case "extend":
                what = f"asked for {self.detail[0]:,} more"
        return f"At trial {self.at:,} the {self.by} {what}."


def new_id() -> str:
    return uuid.uuid4().hex[:16]


class SearchState(Watched):
    """Any thread may use it, but only one at a time may add trials."""

    def __init__(
        self,
        goal: Goal,
        space: Space,
        values: dict[str, list[Any]],
        total: int | None,
        seconds: float | None,
        prunes: bool,
    ) -> None:
        """`values` has the objects that each parameter's labels stand for."""
        super().__init__()
        self.goal, self.first_space, self.values, self.prunes = goal, space, values, prunes
        #: Where the next trial is drawn from. Replaced, never changed.
        self.space = space
        self.trials: list[Trial] = []
        self.changes: tuple[SearchChange, ...] = ()
        #: What the user has marked in the card, for Search here. Replaced, never changed.
        self.picked: Space = {}
        self._total, self._seconds = total, seconds
        self._deadline = math.inf
        #: Trials that were asked for beyond the time.
        self._overtime = 0
        #: Those that have yet to be tried, by their changes' ids.
        self._guesses: dict[str, Params] = {}
        self._lock = threading.RLock()

    @property
    def total(self) -> int | None:
        """How many trials there will be. None if only the clock can say."""
        return None if self._total is None else max(self._total, len(self.trials) + len(self._guesses))

    @property
    def guess(self) -> Params | None:
        """What the next trial must try."""
        with self._lock:
            return next(iter(self._guesses.values()), None)

    def start_clock(self) -> None:
        self._deadline = time.monotonic() + (self._seconds or math.inf)

    def wants_more(self) -> bool:
        with self._lock:
            if time.monotonic() >= self._deadline:
                self.stop(after=self._overtime)
            return self.total is None or len(self.trials) < self.total

    def stop(self, *, after: int = 0) -> None:
        """Plan no trials but those, and the guesses."""
        with self._lock:
            last = len(self.trials) + after
            self._total = last if self._total is None else min(self._total, last)
            self._seconds, self._deadline, self._overtime = None, math.inf, 0

    def make_room(self, trials: int) -> None:
        """Before that many of another search's are added, so that they do not use up what was asked for."""
        with self._lock:
            self._total = None if self._total is None else self._total + trials

    def new_trial(self, params: Params) -> Trial:
        with self._lock:
            tried = (id_ for id_, guess in self._guesses.items() if guess.items() <= params.items())
            return Trial(next(tried, None) or new_id(), params)

    def add_trial(self, trial: Trial) -> None:
        with self._lock:
            self.trials.append(trial)
            self._guesses.pop(trial.id, None)

    def narrow(self, space: Space, by: Who) -> SearchChange | None:
        """None if that changes nothing."""
        with self._lock:
            changed = {name: domain for name, domain in space.items() if domain != self.space[name]}
            return self._make("narrow", space_data(changed), by) if changed else None

    def add(self, guess: Params, by: Who) -> SearchChange:
        return self._make("add", guess, by)

    def extend(self, trials: int, by: Who) -> SearchChange:
        with self._lock:
            self._overtime += trials
            return self._make("extend", [trials, None if self.total is None else self.total + trials], by)

    def replay(self, changes: Iterable[SearchChange]) -> None:
        """Make again the changes of an earlier run, once its trials are here."""
        with self._lock:
            known = {change.id for change in self.changes}
            for change in changes:
                if change.id not in known:
                    self._apply(change)
                    if change.kind == "add" and any(trial.id == change.id for trial in self.trials):
                        del self._guesses[change.id]

    def arguments(self, params: Params) -> dict[str, Any]:
        """With the objects in place of their labels."""
        return {
            name: self.values[name][domain.labels.index(params[name])]
            if isinstance(domain, Choices)
            else params[name]
            for name, domain in self.first_space.items()
            if name in params
        }

    def extent(self, name: str, trials: Sequence[Trial]) -> Domain:
        """The parameter's first domain, widened to its present one and to these trials."""
        first, now = self.first_space[name], self.space[name]
        if not (isinstance(first, Range) and isinstance(now, Range)):
            return first
        seen = [first.low, first.high, now.low, now.high, *(trial.params[name] for trial in trials)]
        return Range(min(seen), max(seen), first.log, 1 if first.is_integer else None, first.is_integer)

    def data(self) -> dict[str, Any]:
        with self._lock:
            return {
                "goal": [self.goal.name, self.goal.maximizes],
                "space": space_data(self.first_space),
                "values": self.values,
                "limits": [self._total, self._seconds, self.prunes],
                "trials": list(map(list, self.trials)),
                "changes": list(map(list, self.changes)),
            }

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> SearchState:
        total, seconds, prunes = data["limits"]
        search = cls(Goal(*data["goal"]), space_from(data["space"]), data["values"], total, seconds, prunes)
        search.trials += [Trial(*trial) for trial in data["trials"]]
        search.replay(SearchChange(*change) for change in data["changes"])
        search._total = total
        return search

    def _make(self, kind: Literal["narrow", "add", "extend"], detail: object, by: Who) -> SearchChange:
        with self._lock:
            self._apply(change := SearchChange(new_id(), kind, detail, by, len(self.trials)))
        return change

    def _apply(self, change: SearchChange) -> None:
        self.changes += (change,)
        match change.kind:
            case "narrow":
                self.space = self.space | space_from(change.detail)
            case "add":
                self._guesses[change.id] = change.detail
            case "extend" if self._total is not None:
                self._total = max(self._total, change.detail[1] or 0)
        self.touch()
