"""Keeping a batch's inputs and items in a session."""

from __future__ import annotations

import operator
import threading
from inspect import Parameter
from itertools import compress, count

from ..secrets import mask_all
from ..tasks.batches.batch_run import BatchRun
from ..transcript.items import BATCH_CALLS
from ..transcript.outcome import QUEUED, Outcome, Unavailable
from .database import Database
from .item_store import ItemStore
from .parts import Pieces


class BatchWriter:
    """Any thread may use it."""

    def __init__(self, database: Database, key: int, run: BatchRun, *, is_stored: bool) -> None:
        self._store, self._run = ItemStore(database, f"items/{key}"), run
        self._lock = threading.RLock()
        #: The state of each item that was looked at last.
        self._saved: list[Outcome] = list(run.items.states) if is_stored else []
        self._planned = self._stamp(len(self._saved)) if is_stored else (0, None)
        self._has_refused = False

    def save(self, plan: Pieces) -> None:
        """Put every item that has changed, and the plan if that has."""
        with self._lock:
            states = list(self._run.items.states)
            if self._planned != (stamp := self._stamp(len(states))):
                plan.add(self._plan(), afresh=True)
                self._planned = stamp
            self._saved += [QUEUED] * (len(states) - len(self._saved))
            for position in compress(count(), map(operator.is_not, states, self._saved)):
                # An item's `Call` gives way to its outcome as soon as it has ended.
                if type(state := states[position]) is Outcome and state.settled:
                    self.put(position, state)

    def put(self, position: int, outcome: Outcome) -> None:
        if isinstance(outcome.exception, Unavailable):  # Its record may yet be read.
            return
        has_run = outcome.is_kept or outcome.exception is not None
        record, refusals = self._store.pack_what_fits(outcome) if has_run else (None, [])
        with self._lock:
            self._saved += [QUEUED] * (position + 1 - len(self._saved))
            self._store.put(position, record)
            self._saved[position] = outcome
        if refusals and not self._has_refused:
            self._has_refused = True
            self._run.call.note(f"Item {position}: {refusals[0]}")

    def _stamp(self, count: int) -> tuple[int, object]:
        search = self._run.items.search_state
        return count, search and (len(search.changes), search.total)

    def _plan(self) -> dict[str, object]:
        run = self._run
        inputs = run.inputs
        return {
            "items": inputs.without_secrets(),
            # Of a batch started by hand only the names are kept: a value may be a client with its key.
            "fixed": mask_all(run.given_fixed)
            if run.call.called_as in BATCH_CALLS
            else dict.fromkeys(inputs.fixed),
            "search": run.items.search_state and mask_all(run.items.search_state.data()),
            "parameters": [
                [one.name, int(one.kind), one.default is not Parameter.empty] for one in inputs.parameters
            ],
        }
