"""`Search`: the user's handle on a batch that chooses its own items."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, Protocol, cast

from ...transcript.search_state import SearchState, Who
from ...transcript.space import Params, Space
from ..batches.batch import Batch
from ..run import Run
from ..task import Task
from .spaces import count_of, guess_for, narrower

if TYPE_CHECKING:
    import optuna


class Steerable(Protocol):
    @property
    def search_state(self) -> SearchState: ...

    @property
    def study(self) -> Any: ...

    def steer(
        self, by: Who, *, space: Space | None = None, guesses: Sequence[Params] = (), trials: int = 0
    ) -> None: ...


class Search(Batch):
    """A batch whose items are trials, from `t.search(space, …)`. A trial may also end as `pruned`.

    It can be steered while it runs, and made longer after its end. Any thread may use one.
    """

    def __init__(self, run: Run, retry: Callable[[], Batch], search: Steerable) -> None:
        super().__init__(run, retry)
        self._search = search

    @property
    def study(self) -> optuna.Study:
        """The Optuna study, for its plots and its storage."""
        return cast("optuna.Study", self._search.study)

    def best(self, column: Hashable = None, *, mode: Literal["max", "min"] | None = None) -> Task:
        """Of the trials that are done, the best by the goal; or by another column, as for any batch."""
        goal = self._search.search_state.goal
        own: Literal["max", "min"] = "max" if goal.maximizes else "min"
        if column not in (None, goal.name) or mode not in (None, own):
            return super().best(goal.name if column is None else column, mode=mode or "max")
        if not (ranked := goal.ranked(goal.done_scores(list(self._items.states)))):
            raise ValueError(
                f"No trial of {self.name} is done with a number for {goal.name!r}, so none is the best. "
                f"It is {self.status}."
            )
        return self[ranked[0]]

    def add(self, arguments: Mapping[str, Any]) -> None:
        """Try these arguments next, also after the end. Those that are left out are drawn."""
        self._search.steer("user", guesses=[guess_for(self._search.search_state, arguments)])

    def narrow(self, space: Mapping[str, Any]) -> None:
        """Draw later trials from these ranges and choices. The other parameters keep theirs."""
        self._search.steer("user", space=narrower(self._search.search_state, space))

    def extend(self, trials: int) -> None:
        """Run that many more trials, also after the end."""
        self._search.steer("user", trials=count_of(trials))

    def retry(self) -> Search:
        """A new search that keeps the trials that are done or pruned, runs the others again, and goes on."""
        return cast("Search", super().retry())

    def __len__(self) -> int:
        """How many trials have been drawn."""
        return len(self._known.states)
