"""A session's folder while a process has it open: its calls, messages and other records."""

from __future__ import annotations

import atexit
import itertools
import json
import logging
import os
import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, Protocol

from ..imported import imported
from ..secrets import mask_all
from ..tasks.run import Run
from ..transcript.call import Call
from ..transcript.items import BATCH_CALLS
from ..transcript.outcome import Outcome
from .call_reader import CallReader
from .call_writer import CallWriter
from .database import Record, folder_at, open_database
from .errors import StoreError
from .messages import Messages
from .saver import Saver, Writer
from .turns import turn_data, turn_from

logger = logging.getLogger("nbtools")

_STAYS_OPEN = (
    "The session in %s has unsaved changes, so it stays open until they are saved. "
    "They are lost if Python stops before there is room on that disk."
)
_sessions: weakref.WeakSet[Session] = weakref.WeakSet()


class Owner(Protocol):
    """The agent that a session is kept for."""

    def step_down(self, successor: Owner) -> None:
        """Save, leave all unfinished work to `successor`, and close."""

    def warn(self, text: str) -> None: ...


def open_session(path: str | os.PathLike[str]) -> Session:
    """If this process has it open already, that one, with its live tasks."""
    with open_database(folder_at(path, "session"), "session") as database:
        for removed in [session for session in _sessions if not session.database.is_open]:
            removed.close()
        live = (
            session for session in list(_sessions) if session.database is database and session.stay_open()
        )
        return next(live, None) or Session(database.folder)


class Session:
    """Any thread may use it. It passes from one agent to the next when a cell is run again."""

    def __init__(self, folder: Path) -> None:
        self.database = open_database(folder, "session")
        self.saver, self.messages = Saver(self.database, self._tell), Messages(self.database)
        self.is_open, self.pid = True, os.getpid()
        #: One for each call, oldest first.
        self.writers: dict[Call, CallWriter] = {}
        #: Calls with a lower key are from before the last reset, so the model does not know them.
        self.known_from = 0
        self._owner: weakref.ref[Owner] | None = None
        self._lock = threading.Lock()
        self._problem, self._warned = "", set[Call]()
        #: Whether it stays open only because the disk has refused something.
        self._is_closing, self._closing_lock = False, threading.RLock()
        try:
            with self.reading():
                last = self._read_calls()
        except BaseException:
            self.database.release()
            raise
        # From the clock, so that no key comes twice, even in a folder that was removed and made again.
        self.keys = itertools.count(max(last + 1, time.time_ns() // 1000))
        _sessions.add(self)

    @property
    def owner(self) -> Owner | None:
        return self._owner() if self._owner else None

    def pass_to(self, owner: Owner) -> None:
        if earlier := self.owner:
            earlier.step_down(owner)
        self._owner = weakref.ref(owner)

    @contextmanager
    def reading(self) -> Iterator[None]:
        """A record that lacks what its format has is damage."""
        try:
            yield
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise self.database.damaged(f"a record cannot be read: {error!r}") from None

    def read(self, kind: str) -> dict[str, Any]:
        return {key: json.loads(data) for key, data in self.database.all(kind).items()}

    def put(self, kind: str, key: object, data: object) -> None:
        """Write plain data, less its secrets, with the next commit. None removes the record."""
        self.database.put(kind, key, None if data is None else Record(json.dumps(mask_all(data))))

    def writer_of(self, call: Call) -> CallWriter:
        """From now on the call is kept."""
        if call not in self.writers:
            with self._lock:
                if call not in self.writers:
                    self.saver.mark(self._add(next(self.keys), call))
        return self.writers[call]

    def key_of(self, call: Call) -> int:
        return self.writer_of(call).key

    def track(self, run: Run) -> CallWriter:
        """Keep a run's result before anyone can see it."""
        writer = self.writer_of(run.call)
        writer.run = run
        if run.call.status == "queued":  # It may have ended before.
            writer.forget_ending()
        if run.call.task_id and _is_unsent(run):
            run.published_name = f"nbtools-{writer.key}-{run.id}"
            if imported("distributed", "Client"):
                _close_before_dask()
        if run.call.items:
            self._track_items(writer, run)
        if not run.call.settled and self._before_end not in run.before_end:
            run.before_end += (self._before_end,)
        return writer

    def close(self, *, for_good: bool = False) -> None:
        """While the disk refuses something, it stays open and tries again, unless it is closed `for_good`."""
        with self._closing_lock:
            if not self.is_open:
                return
            if not self.saver.save(self.saver.marked()):
                folder, can_wait = self.database.folder, self.database.is_open and self.database.is_in_place
                if can_wait and isinstance(self.saver.problem, StoreError) and not for_good:
                    self._is_closing = True
                    logger.warning(_STAYS_OPEN, folder)
                    return
                logger.warning("The session in %s is closed without its latest changes.", folder)
            self.is_open = False
            self.saver.close()
            self.database.release()

    def stay_open(self) -> bool:
        """Call off a close that waits for the disk. False if it is too late."""
        with self._closing_lock:
            self._is_closing = False
            return self.is_open

    def _track_items(self, writer: CallWriter, run: Any) -> None:
        from .batch_writer import BatchWriter

        is_first = writer.batch is None and not writer.was_stored
        batch = writer.batch or BatchWriter(self.database, writer.key, run, is_stored=writer.was_stored)
        writer.batch = batch

        def keep(position: int, outcome: Outcome) -> None:
            with suppress(StoreError):  # The card's next save tries again, and tells of it.
                batch.put(position, outcome)
            # A search's trial is found again only by its plan, which grows with each.
            self.saver.save([writer] if run.items.search_state else ())

        if run.call.called_as in BATCH_CALLS:
            run.on_item_done = keep
            if is_first and _is_unsent(run):
                self._give_checkpoint(writer, self._cut_off_before(run) if _is_run_many(run) else None)

    def _give_checkpoint(self, writer: CallWriter, earlier: Any) -> None:
        from .reuse.interrupted_batches import InterruptedResults

        run: Any = writer.run
        run.checkpoint = InterruptedResults(self.database, earlier, partial(self.saver.save, [writer]))

    def _cut_off_before(self, run: Run) -> Run | None:
        """The tool's latest `run_many` batch that the model knows of, if that did not get to its end."""
        for writer in reversed(list(self.writers.values())):
            other = writer.run
            if other and other is not run and other.call.name == run.call.name and _is_run_many(other):
                return other if other.cancelled and writer.key >= self.known_from else None
        return None

    def _add(self, key: int, call: Call) -> CallWriter:
        writer = CallWriter(self.database, key, call, partial(turn_data, key_of=self.key_of))
        self.writers[call] = writer
        call.watch(partial(self.saver.mark, writer))
        return writer

    def _read_calls(self) -> int:
        cards = sorted((int(key), card) for key, card in self.read("call").items())
        readers = {key: _reader_for(card)(self.database, key, card) for key, card in cards}
        calls = {key: reader.call for key, reader in readers.items()}
        for key, reader in readers.items():
            reader.call.nested = reader.card["nested"] and turn_from(reader.card["nested"], calls)
            (writer := self._add(key, reader.call)).run = reader.run
            if reader.card["items"] is not None and reader.run and reader.call.called_as in BATCH_CALLS:
                self._give_checkpoint(writer, None)
        return max(calls, default=0)

    def _before_end(self, run: Run, ending: Outcome) -> None:
        # A Cancel takes effect first, and is written just after.
        if ending.status != "cancelled":
            writer = self.writers[run.call]
            self.saver.save([writer], partial(writer.save, ending))

    def _tell(self, problem: str, unsaved: list[Writer]) -> None:
        with self._lock:
            earlier, self._problem = self._problem, problem
            warned, self._warned = (set(), self._warned) if problem == earlier else (self._warned, set())
            calls = [writer.call for writer in unsaved if isinstance(writer, CallWriter)]
            self._warned.update(calls)
        for call in warned:
            call.unnote(earlier)
        for call in calls:
            call.note(problem)
        if problem and problem != earlier:
            logger.warning(problem)
            if owner := self.owner:
                owner.warn(problem)
        if not problem:
            with self._closing_lock:
                if self._is_closing:
                    self.close()


def _is_unsent(run: Run) -> bool:
    return run.pool is None and not run.call.settled


def _is_run_many(run: Run) -> bool:
    return run.call.called_as == "run_many"


def _reader_for(card: dict[str, Any]) -> type[CallReader]:
    if card["items"] is None:
        return CallReader
    from .batch_reader import BatchReader

    return BatchReader


@cache
def _close_before_dask() -> None:
    """Close sessions before Dask's exit hook, which would fail tasks that still run on the cluster."""
    atexit.register(_close_all)


@atexit.register
def _close_all() -> None:
    for session in list(_sessions):
        if session.pid == os.getpid():
            session.close(for_good=True)
