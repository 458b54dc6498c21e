"""Reading a batch of an earlier process. Its items are read when they are first wanted."""

from __future__ import annotations

from functools import cached_property
from inspect import Parameter
from typing import Any

from ..tasks.batches.batch_run import BatchRun
from ..tasks.batches.inputs import Inputs
from ..tasks.searches.search_run import SearchRun
from ..tasks.searches.trials import Trials
from ..transcript.items import Items
from ..transcript.outcome import NOT_RUN, Outcome, Unavailable
from ..transcript.search_state import SearchState
from .call_reader import CallReader
from .errors import StoreError
from .item_store import outcome_from
from .reuse.format_1 import made_by_code
from .values import unpack


def _absent(**arguments: Any) -> None:
    raise RuntimeError("This tool belongs to an earlier process.")


class BatchReader(CallReader):
    """Any thread may use it. An item that cannot be read counts as failed, and is tried again later."""

    run: BatchRun

    def __init__(self, *stored: Any) -> None:
        super().__init__(*stored)
        self._unread: dict[int, str] = {}
        self._unread_note = ""

    @cached_property
    def plan(self) -> dict[str, Any]:
        """What `BatchWriter` kept of the inputs. Raises `Unavailable`."""
        try:
            if not (pieces := self._pieces("plan")):
                raise Unavailable(self.card["refused"].get("plan", "It was cut off before they were kept."))
        except (Unavailable, StoreError) as error:
            raise Unavailable(f"Its inputs cannot be read from the session. {error}") from None
        plan: dict[str, Any] = pieces[0]
        return plan

    def refresh(self) -> None:
        with self._lock:
            if (items := self.call.items) and (count := len(self._unread)):
                self._read_items(items, self._unread)
                if len(self._unread) < count:
                    self.call.value, self.call.table = self._read("value"), items.rows

    def _ended_run(self) -> BatchRun:
        return (SearchRun if self.card.get("search") else BatchRun)(self.call, task_id=self.card["run"])

    def _read(self, name: str) -> object:
        match name:
            case "items":
                return self._items()
            case "table":
                return self.run.items.rows
            case "value":
                return self.run.items.frame() if self.call.status == "done" else None
        return super()._read(name)

    def _items(self) -> Items:
        call = self.call
        try:
            parameters = [
                Parameter(name, kind, default=None if has_default else Parameter.empty)
                for name, kind, has_default in self.plan["parameters"]
            ]
            inputs = Inputs(call.name, _absent, self.plan["items"], self.plan["fixed"], parameters)
            if search := self.plan.get("search"):
                inputs = Trials(inputs, SearchState.from_data(search))
        except Unavailable as error:
            call.note(str(error))
            inputs = Inputs(call.name, _absent, range(self.card["items"]), None)
        items = self.run.new_items(inputs, [NOT_RUN] * len(inputs))
        try:
            records = self._database.all(f"items/{self._key}")
        except StoreError as error:
            records = {}
            call.note(str(error))
        self._read_items(items, {at: records[str(at)] for at in range(len(inputs)) if str(at) in records})
        return items

    def _read_items(self, items: Items, records: dict[int, str]) -> None:
        call, earlier_note = self.call, self._unread_note
        self._unread, self._unread_note = {}, ""
        code = vars(self).get("plan", {}).get("code")
        for position, data in records.items():
            try:
                outcome = outcome_from(unpack(data, self._database.blobs))
                if code and not outcome.made_by:
                    outcome.made_by = made_by_code(code)
            except Unavailable as error:
                self._unread[position] = data
                self._unread_note = (
                    self._unread_note or f"Some items cannot be read from the session. {error}"
                )
                outcome = Outcome("failed", str(error), error)
            items.states[position] = outcome
        call.unnote(earlier_note)
        if self._unread:
            call.note(self._unread_note)
        items.publish(range(len(items.states)), {})
        for bar in call.bars.values():  # The items were written one by one, and the bar less often.
            seconds = bar.moved - bar.started
            bar.move(items.final_count(call.status), bar.total)
            bar.started = bar.moved - seconds
        call.touch()
