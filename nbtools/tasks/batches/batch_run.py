"""The state behind a batch: it keeps the card up to date, and ends once every item has."""

from __future__ import annotations

import threading
import time
from collections import OrderedDict
from collections.abc import Sequence
from contextvars import Context, copy_context
from functools import cached_property, partial

from ...patches.interrupts import interrupts_deferred
from ...transcript.bars import Bar
from ...transcript.call import Call
from ...transcript.items import QUEUED, Items, Outcome
from ...transcript.pause import Pause
from ...transcript.watched import Status
from ...updates import Progress
from ..loop_thread import in_daemon_thread
from ..run import Run
from ..scheduler import Adopter
from .batch import Batch
from .feed import ItemFeed
from .item_run import ItemRun
from .notices import Notices
from .plan import Plan

#: Seconds between two updates of the card's rows and counts.
TICK = 0.1


class BatchRun(Run):
    """Any thread may use it. While it runs, one thread reads its items and another updates its card."""

    def __init__(self, plan: Plan, *, call: Call | None = None, earlier: BatchRun | None = None) -> None:
        """It keeps the items of `earlier` that are done."""
        super().__init__(plan.name, plan.inputs.fixed, call=call)
        states = earlier.items.states if earlier else [QUEUED] * len(plan.inputs)
        self._set_up(plan, states, earlier.feed.cards if earlier else OrderedDict())

    @cached_property
    def task(self) -> Batch:
        return Batch(self)

    def start(self, adopter: Adopter | None) -> None:
        """Have the plan's manager take it on, or raise."""
        self.plan.scheduler.take_on(self, adopter, self._begin)

    def item_run(self, position: int) -> ItemRun | None:
        return self.feed.item(position) if position < len(self.items.states) else None

    def pause(self, reason: str, traceback: str = "") -> Pause:
        is_new, began = self.call.pause is None, time.monotonic()
        pause = super().pause(reason, traceback)
        pause.over.add_done_callback(lambda _: self._go_on(time.monotonic() - began if is_new else 0))
        return pause

    def hurry(self, waiter: object) -> None:
        self.feed.hurry(waiter)

    def _go_on(self, paused_seconds: float) -> None:
        if not self.call.settled:
            self.items.bar.started += paused_seconds  # Or the pause would count against the rate.
            self.feed.fill()

    def _set_up(self, plan: Plan, states: Sequence[Outcome | Call], cards: OrderedDict[int, ItemRun]) -> None:
        self.plan, self.notices = plan, Notices()
        self.items = Items(plan.inputs, lambda position: self.feed.item(position).call)
        self.items.states += states
        self._publishing = threading.RLock()
        self._prepare(cards)
        self.call.items, self.call.table, self.call.value_is_rows = self.items, self.items.rows, True

    def _prepare(self, cards: OrderedDict[int, ItemRun]) -> None:
        """Queue every item that is not done."""
        states = self.items.states
        self._reset = [at for at, state in enumerate(states) if state is not QUEUED]
        states[:] = [state if state.status == "done" else QUEUED for state in states]
        self.items.reused = len(self._reset) and sum(state is not QUEUED for state in states)
        self.items.spent_before = self.call.usage
        self.items.bar = Bar("", self.plan.inputs.total, initial=self.items.reused)
        kept = OrderedDict((at, item) for at, item in cards.items() if states[at] is not QUEUED)
        self.feed = ItemFeed(self, kept)
        self.runner = self.feed.runner

    def _begin(self) -> None:
        if self.begin():
            if self.plan.checkpoint:
                self.plan.checkpoint.begin(self)
            self.track(self.items.bar)
            if self.plan.inputs.total == 0:
                self.call.note("There were no items, so nothing was run.")
                self.succeed(self.items.frame())
                return
            in_daemon_thread(partial(copy_context().run, self.feed.read), "nbtools-batch-items")
            in_daemon_thread(partial(Context().run, self._follow, self.feed), "nbtools-batch")

    def _follow(self, feed: ItemFeed) -> None:
        try:
            while not feed.over.wait(TICK):
                self._publish(feed, last=False)
                feed.fill()
            with self._publishing:
                if feed is not self.feed or self.call.settled:
                    return
            if feed.error:
                self.fail(feed.error)
            else:
                self.succeed(self.items.frame())
        except BaseException as error:
            self.fail(error)

    def _publish(self, feed: ItemFeed, *, last: bool) -> None:
        with self._publishing:
            if feed is not self.feed or self.call.settled:
                return
            (changed, calls), bar = feed.changes(), self.items.bar
            bar.initial = self.items.reused
            reset, self._reset = self._reset, []
            if self.items.publish([*reset, *changed], calls):
                self.call.table = self.items.rows
                self.call.touch()
                self.sampled(Progress(bar.done, bar.total))
            for text in self.notices.take(now=last):
                self.notify(text)

    @interrupts_deferred()
    def _end(self, status: Status, value: object, error: BaseException | None, traceback: str = "") -> bool:
        """The items end first, so that whoever hears of the end finds every row as it will stay."""
        with self._publishing:
            if self.call.settled or self.feed.is_ending:
                return False
            self.feed.is_ending = True
        try:
            self.feed.close()
            self._publish(self.feed, last=True)
            if self.items.counts["done"] < len(self.items.states):
                self.call.last_actions = {"Retry": self._reopen}
            self.items.bar.move(self.items.final_count(status), self.items.bar.total)
        finally:
            ended = super()._end(status, value, error, traceback)
        return ended

    def _reopen(self) -> None:
        """For the Retry button, which cannot return a new batch: this one runs again, in the same card."""
        if self.call.settled:
            self.finished.result()
        with self._publishing:
            if not self.finished.done():  # It was a second click.
                return
            self.reopen()
            self._prepare(self.feed.cards)
        try:
            self.start(None)
        except Exception as error:
            self.fail(error, "")
