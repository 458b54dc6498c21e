"""Keeping one tool call in a session, while it runs and when it ends."""

from __future__ import annotations

import json
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from ..tasks.run import Ending, Run
from ..transcript.call import Call
from ..transcript.figures import figure_of
from ..transcript.turn import TurnRecord
from . import parts
from .database import Database, Record
from .errors import NotStorable
from .stored_call import StoredCall
from .values import pack

if TYPE_CHECKING:
    from ..tables.store import Mark
    from .batch_writer import BatchWriter

#: A log or a partial is written whole each time, so it gets at most this share of the time.
_SHARE_OF_TIME = 0.1


class CallWriter:
    """Puts what has changed into the database, and leaves the commit to its caller. Any thread may use it.

    A call is a "call" record, its card, and "part" records, which the card counts and which are read lazily.
    """

    def __init__(
        self, database: Database, key: int, call: Call, nested: Callable[[TurnRecord], object]
    ) -> None:
        self.key, self.call = key, call
        self.run: Run | None = None
        self.batch: BatchWriter | None = None
        card = call.card if isinstance(call, StoredCall) else {}
        #: How many notices it has sent to the model.
        self.notices: int = card.get("notices", 0)
        self._database, self._nested = database, nested
        self._lock = threading.RLock()
        self._ending: Ending | None = None
        self._arguments: list[list[object]] | None = None
        #: How many records each part has, and how it stood when the last was written.
        self._pieces: dict[str, int] = dict(card.get("parts", {}))
        self._stamps: dict[str, object] = {}
        self._refused: dict[str, str] = {}
        self._mark: Mark | None = None
        self._points: dict[str | None, int] = {}
        self._rest_until = 0.0
        #: Parts wait here for the card that counts them, so that no commit falls between the two.
        self._changes: list[tuple[str, object, Record | None]] = []

    @property
    def is_changing(self) -> bool:
        """Metrics and a loop's bar change without a `touch`, so a running call is saved in each round."""
        return self.call.status == "running"

    def save(self, ending: Ending | None = None) -> None:
        """With `ending`, as the call is about to be. Raises `StoreError`, and may then be called again."""
        with self._lock:
            call = self.call
            if isinstance(call, StoredCall) and call.is_stored:
                self._put_card(call.card | {"told": list(call.told)})
                return
            if call.settled:
                self._ending, error = None, self.run.error if self.run else None
                ending = Ending(call.status, call.value, error, call.error, call.traceback)
            else:  # A save from another thread must not overwrite the ending that was stored ahead.
                ending = self._ending = ending or self._ending
            with self._database.explained("written"):
                self._save_parts(ending)
            self._put_card(self._card(ending))

    def forget_ending(self) -> None:
        self._ending = None

    def _put_card(self, card: dict[str, Any]) -> None:
        self._changes.append(("call", self.key, Record(json.dumps(card))))
        changes, self._changes = self._changes, []
        self._database.put_together(changes)

    def _card(self, ending: Ending | None) -> dict[str, Any]:
        call = self.call
        self._arguments = self._arguments or parts.arguments_data(call.arguments)
        return {
            "ref": call.ref,
            "name": call.name,
            "called_as": call.called_as,
            "message": call.message,
            "lasting": self.run.lasting_name if self.run else "",
            "notices": self.notices,
            "items": len(call.items.states) if call.items else None,
            "undone": bool(call.items and call.items.counts["done"] < len(call.items.states)),
            "arguments": self._arguments,
            "code": call.code,
            "run": self.run and self.run.id,
            "task_id": call.task_id,
            "status": ending.status if ending else call.status,
            "elapsed": None if call.started is None else call.elapsed,
            "saved": time.time() - (time.monotonic() - call.ended if call.ended else 0),
            "bars": [parts.bar_data(bar) for bar in call.bars.values()],
            "usage": parts.usage_data(call.usage),
            "error": ending.message if ending else "",
            "traceback": ending.traceback if ending else "",
            "exception": parts.error_data(ending.error) if ending else None,
            "told": list(call.told),
            "notes": call.notes,
            "nested": call.nested and self._nested(call.nested),
            "rows": 0 if call.table is None else len(call.table),
            "value_is_rows": call.value_is_rows,
            "partial_is_value": bool(ending and call.partial is not None and call.partial is ending.value),
            "parts": self._pieces,
            "refused": self._refused,
        }

    def _save_parts(self, ending: Ending | None) -> None:
        call = self.call
        if call.items:
            # A large input is not written while the turn waits for its batch to be taken on.
            if self.batch and (ending or (self.run and self.run.pool)):
                self.batch.save(partial(self._add, "plan", afresh=True))
            return
        if ending and ending.status == "done" and "value" not in self._stamps:
            self._save_result(ending.value)
            self._stamps["value"] = True
        self._when_changed("table", call.table, self._save_rows)
        self._when_changed("metrics", call.metrics, self._save_points)
        if ending or (began := time.monotonic()) >= self._rest_until:
            self._when_changed("log", call.log if call.log.version else None, self._save_log)
            self._save_partial(ending)
            if not ending:
                self._rest_until = began + (time.monotonic() - began) / _SHARE_OF_TIME

    def _when_changed(self, part: str, source: Any, save: Callable[[Any, bool], None]) -> None:
        """`save` is told whether the source is a new one, as it is when Dask runs a task again."""
        earlier: Any = self._stamps.get(part)
        if source is None:
            self._drop(part)
            self._stamps.pop(part, None)
        elif earlier != (stamp := (source, source.version)):
            save(source, not earlier or earlier[0] is not source)
            self._stamps[part] = stamp

    def _save_result(self, value: object) -> None:
        table = self.call.table
        if table is not None:  # In one piece, the rows have the types that they ended with.
            with table.reading():
                stamp, frame = (table, table.version), value if self.call.value_is_rows else table.frame()
                mark = table.since(None).mark
            self._add("table", {"frame": frame}, afresh=True)
            self._stamps["table"], self._mark = stamp, mark
        if value is not None and not self.call.value_is_rows:
            self._add("value", value, afresh=True)

    def _save_rows(self, table: Any, is_new: bool) -> None:
        import numpy as np

        with table.reading():
            change = table.since(None if is_new else self._mark)
            rows = None if change.is_whole else np.asarray(change.rows, dtype="int64")
            frame = table.frame(rows)
            mark = table.since(None).mark
        if change.is_whole:
            self._add("table", {"frame": frame}, afresh=True)
        elif len(frame):
            self._add("table", {"frame": frame, "rows": rows if len(change.former) else None})
        self._mark = mark

    def _save_points(self, metrics: Any, is_new: bool) -> None:
        kept = {} if is_new else dict(self._points)
        self._add("metrics", parts.new_points(metrics, kept), afresh=is_new)
        self._points = kept

    def _save_log(self, log: Any, is_new: bool) -> None:
        self._add("log", parts.log_data(log), afresh=True)

    def _save_partial(self, ending: Ending | None) -> None:
        call, stamps = self.call, self._stamps
        image = call.figure and call.figure.image
        if image and image.png and image is not stamps.get("figure"):
            self._add("figure", image.png, afresh=True)
            stamps["figure"] = image
        stamp, latest = (call.partial_count, bool(ending)), call.partial
        if call.partial_count and stamp != stamps.get("partial"):
            if latest is None or figure_of(latest) is not None or (ending and latest is ending.value):
                self._drop("partial")
            else:
                # While the tool runs it may change the object, and a pickle of it would be torn.
                with suppress(NotStorable):
                    record = pack(latest, self._database.blobs, pickles=bool(ending))
                    self._put("partial", record, afresh=True)
            stamps["partial"] = stamp

    def _add(self, part: str, value: Any, *, afresh: bool = False) -> None:
        try:
            self._put(part, pack(value, self._database.blobs), afresh=afresh)
        except NotStorable as error:
            what = f"result, a {type(value).__name__}," if part == "value" else part
            self._refused[part] = why = f"Its {what} cannot be kept in the session ({error})."
            self.call.note(why)

    def _put(self, part: str, record: Record, *, afresh: bool) -> None:
        if afresh:
            self._drop(part)
        number = self._pieces.get(part, 0)
        self._changes.append(("part", f"{self.key}/{part}/{number}", record))
        self._pieces[part] = number + 1

    def _drop(self, part: str) -> None:
        for number in range(self._pieces.pop(part, 0)):
            self._changes.append(("part", f"{self.key}/{part}/{number}", None))
