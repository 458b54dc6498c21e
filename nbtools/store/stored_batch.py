"""A batch from an earlier process. Its items are read when they are first wanted."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Iterator
from functools import cached_property
from inspect import Parameter
from typing import TYPE_CHECKING, Any, SupportsIndex

import pandas as pd

from ..tasks.batches.batch import Batch
from ..tasks.batches.batch_run import BatchRun
from ..tasks.batches.inputs import Inputs
from ..tasks.batches.plan import Plan
from ..tasks.run import Run
from ..tasks.scheduler import default_scheduler
from ..tasks.task import Task
from ..transcript.items import QUEUED, Outcome
from .errors import StoreError, Unavailable
from .outcomes import unpack_outcome
from .stored_call import StoredCall

_NOT_RUN = Outcome("cancelled", error="It had not ended when the batch did.")


def _absent(**arguments: Any) -> None:
    raise RuntimeError("This tool belongs to an earlier process.")


class StoredBatchCall(StoredCall):
    lazy = (*StoredCall.lazy, "items")
    batch: StoredBatchRun

    def ended_run(self) -> Run:
        self.batch = StoredBatchRun(self)
        self.settle(self.batch)
        return self.batch

    def _read_items(self) -> object:
        return self.batch.items

    def _read_table(self) -> Any:
        return self.batch.items.rows

    def _read_value(self) -> object:
        return self.batch.items.frame() if self.status == "done" else None


class StoredBatchRun(BatchRun):
    """Any thread may use it. An item that cannot be read counts as failed, and is tried again later."""

    call: StoredBatchCall

    def __init__(self, call: StoredBatchCall) -> None:
        Run.__init__(self, call.name, call.arguments, call=call, task_id=call.card["run"])
        #: Makes a plan with the agent's own tool from the items and the fixed arguments, or raises.
        self.planner: Callable[[Any, dict[str, Any]], Plan] | None = None
        self.code = ""
        self._stored: dict[str, Any] = {}
        self._unread: dict[int, str] = {}
        self._why_no_plan = ""
        self._is_loaded = False

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            with self.call.reading:
                if not self._is_loaded and name in ("plan", "items", "feed", "notices", "_publishing"):
                    self._load()
            return object.__getattribute__(self, name)

    @cached_property
    def task(self) -> Batch:
        return _StoredBatch(self)

    def is_whole(self) -> bool:
        """Read what has not been read. Returns whether its inputs are there."""
        with self.call.reading:
            if self.items and self._unread and self.call.settled:
                self._read_items(dict(self._unread))
        return not self._why_no_plan

    def bind(self) -> None:
        """Take the agent's tool, so that items can run."""
        if not self.is_whole():
            raise Unavailable(self._why_no_plan)
        if self.planner is None:
            raise Unavailable("This batch was started by hand. To run it again, call map, with a checkpoint.")
        self.plan = self.planner(self._stored["items"], self._stored["fixed"])
        self.items.inputs = self.plan.inputs

    def go_on(self, *, again: bool, first: Callable[[], object] = lambda: None) -> None:
        """Run the items that have not ended, in the same card; with `again`, those that failed too."""
        with self._publishing:
            if not self.finished.done():
                return
            self.bind()
            states = self.items.states
            kept = () if again else enumerate(states)
            ended = {at: one for at, one in kept if one is not _NOT_RUN and at not in self._unread}
            self._unread = {}
            self.reopen()
            self._prepare(self.feed.cards)
            for position, state in ended.items():
                states[position] = state
        try:
            first()
            self.start(None)
        except Exception as error:
            self.fail(error, "")

    def _load(self) -> None:
        call = self.call
        self._is_loaded = True
        try:
            if not (pieces := call.pieces("plan")):
                raise Unavailable(call.card["refused"].get("plan", "It was cut off before they were kept."))
            self._stored = stored = pieces[0]
            parameters = [
                Parameter(name, kind, default=None if has_default else Parameter.empty)
                for name, kind, has_default in stored["parameters"]
            ]
            inputs = Inputs(call.name, _absent, stored["items"], stored["fixed"], parameters)
            self.code = stored["code"]
        except (Unavailable, StoreError) as error:
            self._why_no_plan = f"Its inputs cannot be read from the session. {error}"
            call.note(self._why_no_plan)
            inputs = Inputs(call.name, _absent, range(call.card["items"]), None)
        self._set_up(Plan(call.name, inputs, default_scheduler), [QUEUED] * len(inputs), OrderedDict())
        self.items.states[:] = [_NOT_RUN] * len(inputs)
        try:
            records = call.database.all(f"items/{call.key}")
        except StoreError as error:
            records = {}
            call.note(str(error))
        self._read_items({at: records[str(at)] for at in range(len(inputs)) if str(at) in records})

    def _read_items(self, records: dict[int, str]) -> None:
        call, items = self.call, self.items
        unread: dict[int, str] = {}
        call.notes = tuple(note for note in call.notes if not note.startswith("Some items cannot be read"))
        for position, data in records.items():
            try:
                items.states[position] = unpack_outcome(data, call.database.blobs)[0]
            except Unavailable as error:
                if not unread:
                    call.note(f"Some items cannot be read from the session. {error}")
                unread[position] = data
                items.states[position] = Outcome("failed", error=str(error), exception=error)
        if len(unread) < len(self._unread):
            vars(call).pop("value", None)
        self._unread = unread
        items.publish(range(len(items.states)), {})
        for bar in call.bars.values():  # The items were written one by one, and the bar less often.
            seconds = bar.moved - bar.started
            bar.move(items.final_count(call.status), bar.total)
            bar.started = bar.moved - seconds
        call.touch()


class _StoredBatch(Batch):
    _run: StoredBatchRun

    @property
    def value(self) -> Any:
        self._run.is_whole()
        return super().value

    @property
    def table(self) -> pd.DataFrame:
        self._run.is_whole()
        return super().table

    def retry(self) -> Batch:
        if self._run.call.settled:
            self._run.bind()
        return super().retry()

    def __getitem__(self, position: SupportsIndex) -> Task:
        self._run.is_whole()
        return super().__getitem__(position)

    def __iter__(self) -> Iterator[Task]:
        self._run.is_whole()
        return super().__iter__()
