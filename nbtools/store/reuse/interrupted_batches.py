"""In a session: the results of a `run_many` batch that was cut off, for the next one of the same tool."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property, partial

from ...tasks.batches.batch_run import BatchRun
from ...tasks.batches.item_run import ItemRun
from ...transcript.outcome import Outcome
from ..database import Database
from .format_1 import is_format_1
from .rule import Earlier, Item, ItemNames, MadeBy, Rule


class InterruptedResults:
    """The `Checkpoint` of such a batch, and its `Results`. Any thread may use it."""

    advice = ""
    is_shared = False

    def __init__(self, database: Database, earlier: BatchRun | None, save: Callable[[], object]) -> None:
        """`save` stores the batch's card and inputs, which its items need to be found again."""
        self.database, self._earlier = database, earlier
        self._save: Callable[[], object] | None = save

    def begin(self, run: BatchRun) -> Rule:
        self._run = run
        return Rule(run, self)

    def earlier(self, item: Item, rule: Rule) -> Sequence[Earlier]:
        if save := self._save:
            self._save = None
            save()
        outcome = None if item.digest.not_compared else self._done.get(item.name)
        return [Earlier(outcome.made_by, partial(self._taken, outcome))] if outcome else []

    def start(self, item: Item, run: ItemRun, made_by: MadeBy, again: Callable[[], None]) -> bool:
        return True

    def keep(self, item: Item, outcome: Outcome) -> bool:
        return True  # The session keeps every batch's items.

    def _taken(self, outcome: Outcome) -> Outcome:
        assert self._earlier
        self._run.call.note(f"Items that task {self._earlier.id} had finished were not run again.")
        return outcome

    @cached_property
    def _done(self) -> dict[str, Outcome]:
        if (earlier := self._earlier) is None:
            return {}
        names, states = ItemNames(), list(earlier.call.whole("items").states)
        if any(is_format_1(state.made_by) for state in states) and not self._has_same_fixed(earlier):
            return {}
        named = {names.next(earlier.inputs.arguments(at)).name: state for at, state in enumerate(states)}
        return {name: one for name, one in named.items() if one.status == "done" and not one.unavailable}

    def _has_same_fixed(self, earlier: BatchRun) -> bool:
        return len({ItemNames().next(run.given_fixed).name for run in (earlier, self._run)}) == 1
