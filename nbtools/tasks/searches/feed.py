"""Drawing a search's trials, each only when there is room for it, so that it knows of all before it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ...transcript.item_columns import ItemColumns
from ...transcript.outcome import QUEUED, Outcome
from ...transcript.search_state import Trial
from ..batches.feed import ItemFeed
from ..batches.item_run import ItemRun
from ..run import Run
from .study import Study
from .trials import TrialRun, Trials

#: A search fails once this many trials are done and none has reported the goal.
_FIRST_DONE = 3
#: Seconds between two looks at the clock, and at whether a pause is over.
_REST = 0.1


class TrialFeed(ItemFeed):
    """One pass of a search. Any thread may use it, and the one in `read` draws."""

    def __init__(
        self,
        *batch: Any,
        study: Callable[[bool], Study],
        next_trial: Callable[[Study], Trial],
        before_trial: Callable[[Trial], object],
    ) -> None:
        """`study` is told whether results have gone out of date. If `before_trial` raises, drawing ends."""
        super().__init__(*batch)
        assert isinstance(self._plan.inputs, Trials)
        self._trials, self._search_state = self._plan.inputs, self._plan.inputs.search_state
        self._study_for, self._next_trial, self._before_trial = study, next_trial, before_trial
        self._study: Study | None = None
        self._window, self._most_running = self._limit or 2, 1
        #: How many trials are done without the goal; None once one has reported it.
        self._without_goal: int | None = 0
        self._goal_note = ""

    def take(self, trial: Trial, outcome: Outcome) -> None:
        """Add a trial of an earlier run, before `read`."""
        self._trials.append(trial)
        self._changed.append(len(self._states))
        self._states.append(outcome)
        self._items.reused += 1
        self._failures.is_watching = False

    def wake(self) -> bool:
        """The search has been changed. False if it is too late for this pass."""
        with self._lock:
            self._wants_more.set()
            return not (self._is_read or self._is_closed)

    def read(self) -> None:
        try:
            study = self._catch_up()
            self._search_state.start_clock()
            while self._waits_for_room():
                self._draw(study)
        except BaseException as error:
            self.error = error
        self._is_read = True
        self.fill()

    def _window_for(self, running: int) -> int:
        """On a cluster, a few more than have been seen to run at once: one that waits is drawn blind."""
        self._most_running = max(self._most_running, running)
        return self._most_running + 1 + self._most_running // 4

    def _catch_up(self) -> Study:
        """Have the rule of reuse look at the trials from before this pass, and tell the study of them."""
        kept = [state.is_kept for state in self._states]
        for position in range(len(kept)):
            if reuse := self.reuse:
                self._look_up(reuse, position)
        states = self._states[: len(kept)]
        is_stale = any(was and not state.is_kept for was, state in zip(kept, states, strict=True))
        self._study = study = self._study_for(is_stale)
        for position, state in enumerate(states):
            if state.is_kept:
                self._tell(position, state)
        self._ready = len(kept)
        return study

    def _waits_for_room(self) -> bool:
        """False once nothing more will be drawn."""
        while True:
            self._wants_more.clear()
            self.fill()
            with self._lock:
                wants_more, is_level = self._search_state.wants_more(), self._next == self._ready
                if self._is_closed or self.error or (is_level and not self._started and not wants_more):
                    self._is_read = True
                    if self._without_goal and not self.error:
                        self.error = ValueError(self._goal_note)
                    return False
                is_free = len(self._started) < self._window and not (self._is_held or self._batch.call.pause)
                if wants_more and is_level and is_free:
                    return True
            self._wants_more.wait(_REST)

    def _draw(self, study: Study) -> None:
        trial, is_listed = self._next_trial(study), False
        try:
            self._before_trial(trial)
            with self._lock:
                if is_listed := not self._is_closed:
                    self._trials.append(trial)
                    self._grow()
            if is_listed and (reuse := self.reuse):
                self._look_up(reuse, self._ready)
                if (state := self._states[self._ready]).is_kept:  # A search beside this one has run it.
                    self._tell(self._ready, state)
            self._ready += is_listed
        except BaseException:
            is_listed = False
            raise
        finally:
            if not is_listed or self._is_closed:
                study.tell(trial, QUEUED)

    def _item_run(self, position: int) -> ItemRun:
        run = TrialRun(self._batch, self._trials, self._notices, position, self._plan.timeout)
        goal, trial = self._search_state.goal, self._search_state.trials[position]

        def is_hopeless(run: TrialRun) -> bool:
            curve = goal.curve(run.call)
            return bool(curve and self._study and self._study.prunes(trial, curve))

        run.is_hopeless = is_hopeless
        return run

    def _ended(self, item: Run) -> None:
        assert isinstance(item, TrialRun)
        item.is_hopeless = None
        try:
            self._tell(item.position, item.call)
        except Exception as error:
            self.error = error
        super()._ended(item)
        self._wants_more.set()

    def _tell(self, position: int, state: Outcome) -> None:
        if self._study:
            self._study.tell(self._search_state.trials[position], state)
        with self._lock:
            if self._without_goal is None or not state.is_kept:
                return
            self._batch.call.unnote(self._goal_note)
            if self._search_state.goal.reported(state) is not None:
                self._without_goal = None
                return
            self._without_goal += 1
            self._goal_note = self._lacks_goal(position, state)
            self._batch.call.note(self._goal_note)
            if self._without_goal >= _FIRST_DONE:
                self.error = ValueError(self._goal_note)

    def _lacks_goal(self, position: int, state: Outcome) -> str:
        own = self._trials.frame([position])
        row = ItemColumns().frame(own, [state], sparse=True).iloc[:, own.shape[1] :]
        numbers = ", ".join(map(repr, row.select_dtypes(["number", "bool"]).columns[:30]))
        advice = f"There are numbers under {numbers}." if numbers else "Yield it in Metrics, or return it."
        return (
            f"No trial has reported a number as {self._search_state.goal.name!r}, which is the goal. {advice}"
        )
