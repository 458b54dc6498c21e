"""Starting a batch's items, a few at a time, and hearing of their ends."""

from __future__ import annotations

import threading
import time
from collections import OrderedDict
from collections.abc import Callable
from contextvars import copy_context
from dataclasses import replace
from functools import partial

from ...transcript.call import Call
from ...transcript.items import Items
from ...transcript.outcome import QUEUED, Outcome
from ..contention import when_free
from ..executors.coroutines import start_coroutine
from ..job import Job
from ..loop_thread import in_daemon_thread, shared_loop
from ..run import Run
from .first_failures import FIRST, FirstFailures
from .item_run import ItemRun
from .notices import Notices
from .plan import Plan
from .reuse import Reuse

#: How many ended items keep their log, bars and partial. Every item keeps its `Outcome`.
KEPT_CARDS = 5_000
#: How many items may wait in an executor that schedules for itself: before one is done, and after.
_FIRST_BACKLOG, _BACKLOG = 100, 4_000
_MOST_READ_AHEAD, _FILL_SECONDS = 1_000, 0.005


class ItemFeed:
    """One pass over the items that are not done. Any thread may use it.

    The thread that ends an item starts the next, so a quick tool waits for no other thread. What may block,
    the user's iterator and the checkpoint's look-ups, is left to `read`, which stays a little ahead.
    """

    def __init__(
        self,
        batch: Run,
        plan: Plan,
        items: Items,
        notices: Notices,
        cards: OrderedDict[int, ItemRun],
        changed: list[int],
    ) -> None:
        """It adds to `cards` the items that have more to show than their outcome."""
        self._batch, self._plan, self._items, self._states = batch, plan, items, items.states
        self._notices, self._cards = notices, cards
        #: These three are set before the items are read.
        self.reuse: Reuse | None = None
        self.on_item_done: Callable[[int, Outcome], object] | None = None
        self.is_picked_up = False
        #: Set when nothing is left to start or to wait for.
        self.over = threading.Event()
        #: Set by the one thread that ends the batch.
        self.is_ending = False
        #: Why the rest of the items could not be read.
        self.error: BaseException | None = None
        self._context = copy_context()
        common = Job(self._plan.inputs.function, self._plan.inputs.fixed)
        self._is_async = common.is_async
        self.runner, self._limit = self._plan.scheduler.runner_for_batch(common, self._plan.concurrency)
        self._lock = threading.RLock()
        self._wants_more = threading.Event()
        #: Items before `_next` have been started or skipped; those before `_ready` have been read.
        self._next = self._ready = 0
        self._is_read = self._is_closed = self._is_held = False
        self._started: dict[int, ItemRun] = {}
        #: Items that the user asked for before their turn.
        self._early: dict[int, ItemRun] = {}
        self._changed = changed
        self._starting: set[int] = set()
        self._failures = FirstFailures()
        self._failures.is_watching = not items.reused
        self._window = self._limit or _FIRST_BACKLOG

    def read(self) -> None:
        """Run on a thread of its own until every item has been read."""
        inputs, reuse = self._plan.inputs, self.reuse
        fill_due = 0.0
        try:
            while not self._is_closed:
                self._wants_more.clear()
                if not inputs.is_read and self._ready - self._next >= self._read_ahead():
                    self.fill()
                    self._wants_more.wait()
                    continue
                if not inputs.reach(self._ready):
                    break
                self._grow()
                if reuse:
                    self._look_up(reuse, self._ready)
                self._ready = self._ready + 1 if reuse else len(self._states)
                # Starting each item as it is read would make a thread for each, if the tool is the quicker.
                if time.monotonic() >= fill_due:
                    self.fill()
                    fill_due = time.monotonic() + _FILL_SECONDS
        except BaseException as error:
            self.error = error
        self._is_read = True
        self.fill()

    def fill(self) -> None:
        """Start as many items as there is room for."""
        # An item may end while it is being started, which would otherwise recurse.
        if (thread := threading.get_ident()) in self._starting:
            return
        self._starting.add(thread)
        try:
            while item := self._take():
                self._start(item)
        finally:
            self._starting.discard(thread)

    def open_item(self, position: int) -> ItemRun | None:
        """The run of an item that has been read; None if it has ended."""
        with self._lock:
            self._grow()
            if self._states[position] is QUEUED:
                self._early[position] = self._new(position)
            return self._started.get(position) or self._early.get(position)

    def changes(self) -> tuple[list[int], dict[int, Call]]:
        """The items that have ended since the last time, and the calls of those under way."""
        with self._lock:
            changed, self._changed = self._changed, []
            calls = {position: item.call for position, item in self._started.items()}
        if self._limit is None:
            self._window = self._window_for(sum(call.status == "running" for call in calls.values()))
        return changed, calls

    def prioritize(self, waiter: object) -> None:
        for item in list(self._started.values()):
            item.is_awaited = True
            self.runner.prioritize(item, waiter)

    def close(self) -> None:
        """Start nothing more, and cancel every item that has not ended."""
        with self._lock:
            self._is_closed, self.reuse = True, None
            items = [*self._started.values(), *self._early.values()]
            self._grow()
            skipped = Outcome("cancelled", "Not run.")
            for position in range(self._next, len(self._states)):
                if self._states[position] is QUEUED:
                    self._states[position] = skipped
                self._changed.append(position)
        # Newest first, so that none makes room for a queued one to start.
        for item in reversed(items):
            item.cancel()
        self._wants_more.set()
        self.over.set()

    def _window_for(self, running: int) -> int:
        """How many items to hand an executor that schedules for itself."""
        return running + (_FIRST_BACKLOG if self._failures.is_watching else _BACKLOG)

    def _read_ahead(self) -> int:
        return max(self._window, min(self._next // 8, _MOST_READ_AHEAD))

    def _grow(self) -> None:
        with self._lock:
            if not self.over.is_set():
                self._states += [QUEUED] * (len(self._plan.inputs) - len(self._states))

    def _look_up(self, reuse: Reuse, position: int) -> None:
        """A result from before this pass, the batch's own too, stays only if the rule of reuse allows it."""
        state = self._states[position]
        is_done = state.is_kept and not self.is_picked_up
        found = reuse.find(position, state if is_done else QUEUED)
        if found is state or not (is_done or (found and state.status == "queued")):
            return
        with self._lock:
            if self._is_closed:
                return
            self._failures.is_watching &= not found
            self._items.reused += bool(found) - is_done
            if (early := self._early.get(position)) is None:
                self._states[position] = found or QUEUED
                self._changed.append(position)
        if early and found:
            early.restore(found)

    def _item_run(self, position: int) -> ItemRun:
        return ItemRun(self._batch, self._plan.inputs, self._notices, position, self._plan.timeout)

    def _new(self, position: int) -> ItemRun:
        item = self._item_run(position)
        self._states[position] = item.call
        item.when_ended(self._ended)
        return item

    def _take(self) -> ItemRun | None:
        with when_free(self._lock):
            if self._is_closed or self._is_held or self._batch.call.pause:
                return None
            while self._next < self._ready and len(self._started) < self._window:
                position, self._next = self._next, self._next + 1
                if (
                    not (self._is_read or self._wants_more.is_set())
                    and 2 * (self._ready - self._next) <= self._read_ahead()
                ):
                    self._wants_more.set()
                if self._states[position].status == "queued":
                    item = self._early.pop(position) if position in self._early else self._new(position)
                    self._started[position] = item
                    return item
            if not self._started and self._is_read and self._next == self._ready:
                self.over.set()
            return None

    def _start(self, item: ItemRun) -> None:
        item.payer, item.replies = self._batch.payer, self._batch.replies
        if reuse := self.reuse:
            reuse.start(item, partial(self._run, item), partial(self._reuse, item))
        elif not self._is_closed:
            self._run(item)

    def _reuse(self, item: ItemRun, outcome: Outcome) -> None:
        with self._lock:
            self._items.reused += 1
        item.restore(outcome)

    def _run(self, item: ItemRun) -> None:
        plan = self._plan
        if self.on_item_done:
            item.before_end += (self._tell_done,)
        try:
            job = plan.inputs.job(item.own_arguments)
            job = replace(job, retries=plan.retries) if plan.retries else job
            if self._is_async:
                self._context.copy().run(start_coroutine, job, item, shared_loop("tools"))
            else:
                item.runner, item.is_awaited = self.runner, self._batch.is_awaited
                self._context.copy().run(self.runner.start, job, item)
        except Exception as error:
            item.fail(error, "")

    def _tell_done(self, item: Run, ending: Outcome) -> None:
        assert isinstance(item, ItemRun)
        if ending.is_kept and (tell := self.on_item_done):
            item.outcome = ending
            tell(item.position, ending)

    def _ended(self, item: Run) -> None:
        assert isinstance(item, ItemRun)
        position, outcome, alarm = item.position, item.outcome, None
        if outcome is None or outcome.status != item.call.status:
            outcome = item.outcome = item.call.copy_to(Outcome())
        with when_free(self._lock):
            if self._started.pop(position, None) is None:
                self._early.pop(position, None)
            if self._states[position] is item.call:
                self._states[position] = outcome
            self._changed.append(position)
            if item.has_more_than_outcome:
                (cards := self._cards)[position] = item
                if len(cards) > KEPT_CARDS:
                    cards.popitem(last=False)
            if self._failures.is_watching and (alarm := self._failures.alarm(position, outcome)):
                is_all_begun = self._plan.inputs.is_read and self._next == len(self._plan.inputs)
                alarm = None if is_all_begun or self._is_closed else alarm
                self._is_held = alarm is not None
        if alarm:
            # Asking may end the batch, which must not happen on an executor's own thread.
            in_daemon_thread(lambda: self._pause(alarm), "nbtools-batch-pause")
        else:
            self.fill()

    def _pause(self, failure: Outcome) -> None:
        self._batch.pause(
            f"The first {FIRST} items all failed in the same way. {failure.error}", failure.traceback
        )
        self._is_held = False
        self.fill()
