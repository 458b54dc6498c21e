"""The state behind a search: a batch that can be narrowed, added to and extended, also after its end."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Protocol, Self, cast

from ...transcript.call import Call
from ...transcript.items import Items
from ...transcript.outcome import Outcome, Unavailable
from ...transcript.search_state import SearchChange, SearchState, Trial, Who
from ...transcript.space import Params, Space
from ...waiting import block_until_any
from ..batches.batch_run import BatchRun
from ..batches.feed import ItemFeed
from ..batches.inputs import Inputs
from ..batches.plan import Plan
from .picks import offer_picks
from .search import Search
from .trials import Trials

if TYPE_CHECKING:
    from .feed import TrialFeed
    from .study import Study


class History(Protocol):
    """Where a checkpoint lists a search's trials and changes. Any thread may use it."""

    def trials(self) -> list[tuple[Trial, Outcome]]:
        """Those that the rule of reuse allows, and that the search does not have yet."""

    def changes(self) -> list[SearchChange]: ...

    def next_trial(self, draw: Callable[[], Trial]) -> Trial:
        """One that the same search, running beside this one, has drawn; or else a new one, which it lists."""

    def keep_change(self, change: SearchChange) -> None:
        """Store it. Another run of the same search that is under way gets the change too."""


class SearchRun(BatchRun):
    """Any thread may use it. Optuna is imported only to run it, so a session's search opens without."""

    #: The sampler shares the interpreter with the card's plots.
    tick = 0.25
    #: Set by a checkpoint, at the start of each pass.
    history: History | None = None
    #: The user's own Optuna study.
    given_study: Any = None
    #: Whether a model must ask before it makes the search do more.
    needs_approval = False
    #: Sees each trial's arguments first, and raises to end the search.
    check: Callable[[dict[str, Any]], object] | None = None
    #: Called once, when this many trials have ended.
    _alarm: tuple[int, Callable[[], object]] | None = None
    _study: Study | None = None
    _restored_guesses: Sequence[Params] = ()
    #: Whether the next pass is for trials that were asked for after the end.
    _is_extended = False

    def __init__(self, call: Call, *, task_id: str | None = None) -> None:
        super().__init__(call, task_id=task_id)
        self._steering = threading.RLock()

    @classmethod
    def for_search_state(
        cls,
        plan: Plan,
        search: SearchState,
        study: Any,
        call: Call | None = None,
        earlier: BatchRun | None = None,
    ) -> Self:
        """A search that is ready to start. It raises if the study does not fit, or Optuna is missing."""
        from .study import Study

        made = Study(search, study)
        run = cls.for_plan(replace(plan, inputs=Trials(plan.inputs, search)), call, earlier)
        run.given_study, run._study = study, made
        return run

    @cached_property
    def task(self) -> Search:
        return Search(self, lambda: self.retried().task, self)

    @property
    def search_state(self) -> SearchState:
        if (search := self.items.search_state) is None:
            raise Unavailable(" ".join(self.call.notes))
        return search

    @property
    def study(self) -> Any:
        if self._study is None:  # It is of an earlier process.
            study = self._study_for(is_stale=False)
            for trial, state in zip(self.search_state.trials, self.items.states, strict=False):
                study.tell(trial, state)
        return self._study_for(is_stale=False).optuna

    def new_items(self, inputs: Inputs, states: Sequence[Outcome]) -> Items:
        items = super().new_items(inputs, states)
        if isinstance(inputs, Trials):
            items.search_state, items.importances = inputs.search_state, self._importances
            inputs.search_state.watch(self.call.touch)
            offer_picks(inputs.search_state, self.call, partial(self.steer, "user"))
        return items

    def retried(self) -> Self:
        self.call.whole("items")
        search, call = (
            SearchState.from_data(self.search_state.data()),
            Call("", self.call.name, self.call.arguments),
        )
        again = self.for_search_state(self.planner(), search, self.given_study, call, self)
        again.checkpoint, again.check, again.needs_approval = self.checkpoint, self.check, self.needs_approval
        again.start(None)
        return again

    def steer(
        self, by: Who, *, space: Space | None = None, guesses: Sequence[Params] = (), trials: int = 0
    ) -> None:
        """Apply changes. A search that has ended runs again for the guesses and the trials."""
        with self._steering:
            search, needs_pass = self.search_state, bool(guesses or trials)
            if self.call.settled and needs_pass:
                self.planner()  # It raises if the search cannot be run here.
                search.stop()
            # A cell that is run again, with its `add`, must not try a stored guess twice.
            new = [guess for guess in guesses if guess not in self._restored_guesses]
            changes = [search.narrow(space or {}, by), *(search.add(guess, by) for guess in new)]
            for change in filter(None, [*changes, search.extend(trials, by) if trials else None]):
                if self.history:
                    self.history.keep_change(change)
            if not (new or trials) or (self.feed and cast("TrialFeed", self.feed).wake()):
                return
            if self.finisher is threading.current_thread():
                self.finished.add_done_callback(lambda _: self._run_more())
                return
        block_until_any([self.finished])
        self._run_more()

    def call_after(self, trials: int, callback: Callable[[], object]) -> None:
        """Call back once that many more trials have ended, unless the search does too."""
        self._alarm = (self.items.ended + trials, callback)

    def _importances(self) -> dict[str, float]:
        from .study import importances

        return importances(self.search_state, list(self.items.states))

    def _run_more(self) -> None:
        if self.search_state.wants_more():
            self._is_extended = True
            self._rerun(lambda state: True, None)

    @property
    def is_cut_short(self) -> bool:
        return self.cancelled if self.call.settled else self.search_state.wants_more()

    def _prepare(self, plan: Plan, is_kept: Callable[[Outcome], bool]) -> None:
        super()._prepare(replace(plan, inputs=Trials(plan.inputs, self.search_state)), is_kept)

    def _new_feed(self, changed: list[int]) -> ItemFeed:
        from .feed import TrialFeed

        batch = (self, self.plan, self.items, self.notices, self.cards, changed)
        return TrialFeed(
            *batch, study=self._study_for, next_trial=self._next_trial, before_trial=self._before_trial
        )

    def _open_checkpoint(self) -> None:
        feed = cast("TrialFeed", self.feed)
        is_open = feed.reuse is not None
        super()._open_checkpoint()
        if self.history and not is_open:
            stored = self.history.trials()
            if self._is_extended:
                self.search_state.make_room(len(stored))
            self._is_extended = False
            for trial, outcome in stored:
                feed.take(trial, outcome)
            known = len(self.search_state.changes)
            self.search_state.replay(self.history.changes())
            guesses = [change.detail for change in self.search_state.changes[known:] if change.kind == "add"]
            self._restored_guesses = [*self._restored_guesses, *guesses]

    def _study_for(self, is_stale: bool) -> Study:
        """Scores that are out of date cannot be taken out of a study, so ours is made anew."""
        from .study import Study

        if self._study is None or (is_stale and self.given_study is None):
            self._study = Study(self.search_state, self.given_study)
        return self._study

    def _next_trial(self, study: Study) -> Trial:
        trial = self.history.next_trial(study.ask) if self.history else study.ask()
        study.expect(trial)
        return trial

    def _before_trial(self, trial: Trial) -> None:
        if self.check:
            self.check(self.search_state.arguments(trial.params))

    def _publish(self, feed: ItemFeed, *, last: bool) -> None:
        super()._publish(feed, last=last)
        if (alarm := self._alarm) and (last or self.items.ended >= alarm[0]):
            self._alarm = None
            if not (last or self.items.ended == self.search_state.total):
                alarm[1]()
