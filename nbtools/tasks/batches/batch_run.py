"""The state behind a batch: it keeps the card up to date, and ends once every item has."""

from __future__ import annotations

import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Sequence
from contextvars import Context, copy_context
from functools import cached_property, partial
from typing import Any, Protocol, Self, cast
from weakref import WeakValueDictionary

from ...transcript.bars import Bar
from ...transcript.call import Call
from ...transcript.failures import describe
from ...transcript.items import Items
from ...transcript.outcome import NOT_RUN, QUEUED, Outcome, Unavailable
from ...transcript.pause import Pause
from ...transcript.watched import Status
from ...updates import Progress
from ..executors.threads import Threads
from ..job import Job
from ..loop_thread import in_daemon_thread
from ..run import Run
from ..scheduler import Adopter
from .batch import Batch
from .feed import ItemFeed
from .inputs import Inputs
from .item_run import ItemRun
from .notices import Notices
from .plan import Plan
from .reuse import Reuse


class Checkpoint(Protocol):
    def begin(self, run: BatchRun) -> Reuse:
        """A batch starts, or starts again."""


def _no_plan() -> Plan:
    raise Unavailable("This batch was started by hand. To run it again, call map, with a checkpoint.")


class BatchRun(Run):
    """Any thread may use it. While it runs, one thread reads its items and another updates its card.

    Each `start` is one pass over the items that are not done. Retry and Resume are a further pass.
    """

    #: Seconds between two updates of the card's rows and counts.
    tick = 0.1

    def __init__(self, call: Call, *, task_id: str | None = None) -> None:
        """For a batch that has ended in an earlier process. `for_plan` makes a new one."""
        super().__init__(call.name, call.arguments, call=call, task_id=task_id)
        #: Gives the plan for a pass, or raises.
        self.planner: Callable[[], Plan] = _no_plan
        #: A session sets its own for `run_many`, before the batch starts.
        self.checkpoint: Checkpoint | None = None
        #: Hears of an item that is done, on its thread, before anyone can see that.
        self.on_item_done: Callable[[int, Outcome], object] | None = None
        #: Whether this pass is one that an earlier process began on a cluster.
        self.is_picked_up = False
        self.notices = Notices()
        self.feed: ItemFeed | None = None
        #: The newest items that have more to show than their outcome.
        self.cards: OrderedDict[int, ItemRun] = OrderedDict()
        self._restored: WeakValueDictionary[int, ItemRun] = WeakValueDictionary()
        self._publishing = threading.RLock()

    @classmethod
    def for_plan(cls, plan: Plan, call: Call | None = None, earlier: BatchRun | None = None) -> Self:
        """A batch that is ready to start. It has the items of `earlier` that are done."""
        inputs = plan.inputs
        run = cls(call or Call("", inputs.name, inputs.fixed))
        run.call.ref, run.arguments, run.planner = run.call.ref or run.id, inputs.fixed, lambda: plan
        run.call.items = run.new_items(inputs, earlier.items.states if earlier else [QUEUED] * len(inputs))
        run.cards.update(earlier.cards if earlier else ())
        run._prepare(plan, _is_kept)
        return run

    @cached_property
    def task(self) -> Batch:
        return Batch(self, lambda: self.retried().task)

    @property
    def items(self) -> Items:
        assert self.call.items
        return self.call.items

    @property
    def inputs(self) -> Inputs:
        return cast("Inputs", self.items.inputs)

    @property
    def given_fixed(self) -> dict[str, Any]:
        """Without what Strands fills in."""
        return {name: value for name, value in self.inputs.fixed.items() if name in self.call.arguments}

    @property
    def runs_here(self) -> bool:
        """Whether its items are known to run in this process."""
        return isinstance(self.pool, Threads) or Job(self.inputs.function).is_async

    def new_items(self, inputs: Inputs, states: Sequence[Outcome]) -> Items:
        items = Items(inputs, lambda position: self.item(position).call)
        items.states += states
        return items

    def start(self, adopter: Adopter | None) -> None:
        """Have the plan's manager take it on, or raise."""
        try:
            self._open_checkpoint()
            self.plan.scheduler.register(self, adopter, self._begin)
        except BaseException as error:
            self.fail(error, "")
            raise

    def retried(self) -> Self:
        """A new batch with this one's done items, which runs the others."""
        self.call.whole("items")
        again = self.for_plan(self.planner(), Call("", self.call.name, self.call.arguments), self)
        again.checkpoint = self.checkpoint
        again.start(None)
        return again

    def rerun(self, picked_up: Callable[[], object] | None = None) -> None:
        """Another pass in the same card, or an error if there is no plan for it.

        `picked_up` is for a pass that an earlier process left on a cluster. It is called just before the
        start, and the items that failed in that pass stay failed.
        """
        self._rerun(_has_run if picked_up else _is_kept, picked_up)

    def _rerun(self, is_kept: Callable[[Outcome], bool], picked_up: Callable[[], object] | None) -> None:
        if self.call.settled:
            self.finished.result()
        with self._publishing:
            if not self.finished.done():  # It was a second click.
                return
            self.call.whole("items")
            plan = self.planner()
            self.is_picked_up = picked_up is not None
            self.reopen()
            self._prepare(plan, is_kept)
        try:
            if picked_up:
                picked_up()
            self.start(None)
        except Exception as error:
            self.fail(error, "")

    def offer_rerun(self) -> dict[str, Callable[[], object]]:
        """The button for a further pass."""

        def rerun() -> None:
            try:
                self.rerun()
            except Exception as error:
                self.call.note(f"It cannot be run again. {describe(error)}")

        return {"Resume" if self.is_cut_short else "Retry": rerun}

    def item(self, position: int) -> ItemRun:
        """The run of an item that has been read, in whatever state."""
        if (feed := self.feed) and (item := feed.open_item(position)):
            return item
        state = self.items.states[position]
        for item in (self.cards.get(position), self._restored.get(position)):
            if item and item.outcome is state:
                return item
        item = self._restored[position] = ItemRun(self, self.inputs, self.notices, position)
        item.restore(state)
        self._latest = item  # An open row holds only the call, and must find the same one again.
        return item

    def item_run(self, position: int) -> ItemRun | None:
        return (
            self.item(position)
            if position < len(self.items.states if self.call.settled else self.inputs)
            else None
        )

    def pause(self, reason: str, traceback: str = "") -> Pause:
        is_new, began = self.call.pause is None, time.monotonic()
        pause = super().pause(reason, traceback)
        pause.over.add_done_callback(lambda _: self._continue(time.monotonic() - began if is_new else 0))
        return pause

    def prioritize(self, waiter: object) -> None:
        if feed := self.feed:
            feed.prioritize(waiter)

    @property
    def is_cut_short(self) -> bool:
        """Whether a further pass would go on with unfinished work, and not only try failures again."""
        return bool(self.call.source and self.cancelled)

    def _new_feed(self, changed: list[int]) -> ItemFeed:
        return ItemFeed(self, self.plan, self.items, self.notices, self.cards, changed)

    def _continue(self, paused_seconds: float) -> None:
        if self.feed and not self.call.settled:
            self.items.bar.started += paused_seconds  # Or the pause would count against the rate.
            self.feed.fill()

    def _prepare(self, plan: Plan, is_kept: Callable[[Outcome], bool]) -> None:
        """Queue every item that is not kept."""
        items, states = self.items, self.items.states
        self.plan, items.inputs = plan, plan.inputs
        earlier = [at for at, state in enumerate(states) if state is not QUEUED]
        for at in earlier:
            if not is_kept(states[at]):
                states[at] = QUEUED
        items.reused = sum(states[at] is not QUEUED for at in earlier)
        items.spent_before = self.call.usage
        items.bar = Bar("", plan.inputs.total, initial=items.reused)
        self.call.table, self.call.value_is_rows = items.rows, True
        self.feed = self._new_feed(earlier)
        self.runner = self.feed.runner

    def _open_checkpoint(self) -> None:
        """Before the batch is taken on, where it can: that holds up interrupts, and this may take seconds."""
        if self.checkpoint and self.feed and not self.feed.reuse:
            self.feed.reuse = self.checkpoint.begin(self)

    def _begin(self) -> None:
        if self.begin() and (feed := self.feed):
            self._open_checkpoint()  # A session gives `run_many` its own as the batch is taken on.
            feed.on_item_done, feed.is_picked_up = self.on_item_done, self.is_picked_up
            self.track(self.items.bar)
            if self.inputs.total == 0:
                self.call.note("There were no items, so nothing was run.")
                self.succeed(self.items.frame())
                return
            in_daemon_thread(partial(copy_context().run, feed.read), "nbtools-batch-items")
            in_daemon_thread(partial(Context().run, self._follow, feed), "nbtools-batch")

    def _follow(self, feed: ItemFeed) -> None:
        try:
            while not feed.over.wait(self.tick):
                self._publish(feed, last=False)
                feed.fill()
            if feed.error is None and not feed.is_ending:
                self._end_pass(feed, "done", self.items.frame(), None, "")
        except BaseException as error:
            feed.error = error
        if feed.error is not None and not feed.is_ending:
            self.fail(feed.error)

    def _publish(self, feed: ItemFeed, *, last: bool) -> None:
        with self._publishing:
            if feed is not self.feed or self.call.settled:
                return
            (changed, calls), bar = feed.changes(), self.items.bar
            bar.initial = self.items.reused
            if self.items.publish(changed, calls):
                self.call.table = self.items.rows
                self.call.touch()
                self.sampled(Progress(bar.done, bar.total))
            for text in self.notices.take(now=last):
                self.notify(text)

    def _settle(self, status: Status, value: object, error: BaseException | None, traceback: str) -> bool:
        return (feed := self.feed) is not None and self._end_pass(feed, status, value, error, traceback)

    def _end_pass(
        self, feed: ItemFeed, status: Status, value: object, error: BaseException | None, traceback: str
    ) -> bool:
        """End that pass, and never a later one, which may have begun after a cancel.

        The items end first, so that whoever hears of the end finds every row as it will stay.
        """
        with self._publishing:
            if self.call.settled or feed.is_ending:
                return False
            feed.is_ending = True
        try:
            feed.close()
            self._publish(feed, last=True)
            if self.items.has_work_left:
                self.call.last_actions = self.offer_rerun()
            self.items.bar.move(self.items.final_count(status), self.items.bar.total)
        finally:
            ended = super()._settle(status, value, error, traceback)
        return ended


def _is_kept(state: Outcome) -> bool:
    return state.is_kept


def _has_run(state: Outcome) -> bool:
    return state is not NOT_RUN and not isinstance(state.exception, Unavailable)
