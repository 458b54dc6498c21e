"""A search's items, which grow as it runs, and the run of one."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ...events import ToolChunk, ToolPartial
from ...transcript.search_state import SearchState, Trial
from ...updates import Metrics
from ..batches.inputs import Inputs
from ..batches.item_run import ItemRun


class Trials(Inputs):
    """Any thread may read it. One at a time may `append`."""

    def __init__(self, tool: Inputs, search: SearchState) -> None:
        """It takes the function and the fixed arguments from `tool`, and the items from `search`."""
        items = [search.arguments(trial.params) for trial in search.trials]
        super().__init__(tool.name, tool.function, items, tool.fixed, tool.parameters)
        self.search_state = search

    @property
    def is_read(self) -> bool:
        return len(self) == self.total

    @property
    def total(self) -> int | None:
        return self.search_state.total

    def append(self, trial: Trial) -> None:
        self.search_state.add_trial(trial)
        self._items.append(self.search_state.arguments(trial.params))


class TrialRun(ItemRun):
    """It ends as pruned if `is_hopeless` says so after a point, and the tool then stops as after a cancel."""

    is_hopeless: Callable[[TrialRun], bool] | None = None

    def partial(self, value: Any) -> None:
        super().partial(value)
        if type(value) is Metrics:
            self._judge()

    def update(self, event: ToolChunk | ToolPartial, *, heard: bool = False) -> None:
        super().update(event, heard=heard)
        if isinstance(event, ToolPartial) and isinstance(event.output, Metrics):
            self._judge()

    def _judge(self) -> None:
        if (is_hopeless := self.is_hopeless) and not self.call.settled and is_hopeless(self):
            self._end("pruned", None, None)
