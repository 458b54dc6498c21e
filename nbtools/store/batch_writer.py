"""Keeping a batch's items in a session."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import cached_property
from inspect import Parameter
from typing import Any

from ..tasks.batches.batch_run import BatchRun
from ..tasks.run import Run
from ..transcript.items import QUEUED, Outcome
from .checkpoint import OLDER_CODE, ItemNames
from .database import Database
from .errors import NotStorable
from .fingerprints import NoFingerprint, code_fingerprint, fixed_fingerprint
from .outcomes import pack_outcome
from .stored_batch import StoredBatchRun


class BatchWriter:
    """Any thread may use it."""

    def __init__(self, database: Database, key: int, run: BatchRun) -> None:
        self._database, self._kind, self._run = database, f"items/{key}", run
        self._lock = threading.RLock()
        self._planned = 0
        #: The items that are not stored as done, each with the state that was stored last.
        self._undone: dict[int, object] = {}
        self._seen = 0
        self._has_refused = False
        if isinstance(run, StoredBatchRun):
            self._grow()
            self._planned = self._seen
            self._undone = {at: one for at, one in enumerate(run.items.states) if one.status != "done"}

    def save(self, add_plan: Callable[[object], None]) -> None:
        """Put every item that has changed, and the plan if more items have been read."""
        with self._lock:
            self._grow()
            if self._planned < self._seen:
                add_plan(plan_data(self._run))
                self._planned = self._seen
            states = self._run.items.states
            for position, stored in list(self._undone.items()):
                state = states[position]
                if state is not stored and isinstance(state, Outcome):
                    self.put(position, state)

    def put(self, position: int, outcome: Outcome) -> None:
        blobs = self._database.blobs
        try:
            has_run = outcome.status == "done" or outcome.exception is not None
            record = pack_outcome(outcome, blobs) if has_run else None
        except NotStorable as error:
            why = f"Its result, a {type(outcome.value).__name__}, cannot be kept in the session ({error})."
            record = pack_outcome(Outcome("failed", error=why, exception=ValueError(why)), blobs)
            if not self._has_refused:
                self._has_refused = True
                self._run.call.note(f"Item {position}: {why}")
        with self._lock:
            self._grow()
            if position not in self._undone:
                return
            self._database.put(self._kind, position, record)
            if outcome.status == "done":
                del self._undone[position]
            else:
                self._undone[position] = outcome

    def _grow(self) -> None:
        count = len(self._run.items.states)
        self._undone |= dict.fromkeys(range(self._seen, count), QUEUED)
        self._seen = count


def is_run_many(run: Run) -> bool:
    return run.call.called_as == "run_many"


def given_fixed(run: BatchRun) -> dict[str, Any]:
    """Without what Strands fills in."""
    return {name: value for name, value in run.plan.inputs.fixed.items() if name in run.call.arguments}


def plan_data(run: BatchRun) -> dict[str, object]:
    inputs = run.plan.inputs
    return {
        "items": inputs.as_read(),
        # Of a batch started by hand only the names are kept: a value may be a client with its key.
        "fixed": given_fixed(run) if is_run_many(run) else dict.fromkeys(inputs.fixed),
        "parameters": [
            [one.name, int(one.kind), one.default is not Parameter.empty] for one in inputs.parameters
        ],
        "code": code_fingerprint(inputs.function),
    }


class SessionCheckpoint:
    """Stores each item before it shows as done, and reuses those of a batch that left some undone."""

    def __init__(
        self, writer: BatchWriter, run: BatchRun, earlier: BatchRun | None, save: Callable[[bool], object]
    ) -> None:
        """`save` commits; given True, with the batch's card and plan."""
        self._writer, self._run, self._earlier, self._save = writer, run, earlier, save
        self._positions, self._names = itertools.count(), ItemNames()

    def begin(self, run: Run) -> None:
        pass

    def key(self, arguments: dict[str, Any]) -> Hashable:
        position, name = next(self._positions), None
        if not position:
            self._save(True)
        with suppress(NoFingerprint):
            name = self._names.next(arguments) if self._reusable else None
        return position, name

    def find(self, key: Any) -> Outcome | None:
        if outcome := self._reusable.get(key[1]):
            assert self._earlier
            self._run.call.note(f"Items that task {self._earlier.id} had finished were not run again.")
            if self._is_other_code:
                self._run.call.note(f"{OLDER_CODE} To start afresh, ask again once this batch is done.")
        return outcome

    def keep(self, key: Any, outcome: Outcome) -> None:
        with suppress(OSError):  # The card's next save tries again, and tells of it.
            self._writer.put(key[0], outcome)
        self._save(False)

    @cached_property
    def _is_other_code(self) -> bool:
        assert self._earlier
        earlier, code = self._earlier, code_fingerprint(self._run.plan.inputs.function)
        if isinstance(earlier, StoredBatchRun):
            return earlier.code != code
        return code_fingerprint(earlier.plan.inputs.function) != code

    @cached_property
    def _reusable(self) -> dict[str | None, Outcome]:
        if (earlier := self._earlier) is None:
            return {}
        if isinstance(earlier, StoredBatchRun) and not earlier.is_whole():
            return {}
        states, names = list(earlier.items.states), ItemNames()
        fixed = [fixed_fingerprint(given_fixed(run)) for run in (earlier, self._run)]
        if all(state.status == "done" for state in states) or fixed[0] != fixed[1] or fixed[0][1]:
            return {}
        try:
            named = {names.next(earlier.plan.inputs.arguments(at)): state for at, state in enumerate(states)}
        except NoFingerprint:
            return {}
        return {
            name: state
            for name, state in named.items()
            if isinstance(state, Outcome) and state.status == "done"
        }
