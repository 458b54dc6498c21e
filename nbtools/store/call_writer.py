"""Keeping one tool call in a session, while it runs and when it ends."""

from __future__ import annotations

import json
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ..secrets import mask_all
from ..tasks.run import Run
from ..transcript.call import Call
from ..transcript.outcome import Outcome
from ..transcript.turn import TurnRecord
from . import fields
from .call_reader import reader_of
from .database import Database, Record
from .errors import NotStorable
from .parts import CALL_PARTS, refusal
from .values import pack

if TYPE_CHECKING:
    from .batch_writer import BatchWriter

#: A log or a partial is written whole each time, so it gets at most this share of the time.
_SHARE_OF_TIME = 0.1

_Change = tuple[str, object, Record | None]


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
        card = reader.card if (reader := reader_of(call)) else {}
        #: Whether an earlier process began it.
        self.was_stored = bool(card)
        #: How many notices it has sent to the model.
        self.notices: int = card.get("notices", 0)
        self._database, self._nested = database, nested
        self._lock = threading.RLock()
        self._ending: Outcome | None = None
        self._arguments: list[list[object]] | None = None
        #: Parts wait here for the card that counts them, so that no commit falls between the two.
        self._changes: list[_Change] = []
        self._codecs = {name: codec() for name, codec in CALL_PARTS.items()}
        self._pieces = {
            name: _PartRecords(database, key, name, card.get("parts", {}).get(name, 0), self._changes)
            for name in [*CALL_PARTS, "plan"]
        }
        self._rest_until = 0.0

    @property
    def is_changing(self) -> bool:
        """Metrics and a loop's bar change without a `touch`, so a running call is saved in each round."""
        return self.call.status == "running"

    def save(self, ending: Outcome | None = None) -> None:
        """With `ending`, as the call is about to be. Raises `StoreError`, and may then be called again."""
        with self._lock:
            call = self.call
            if reader := reader_of(call):
                self._put_card(reader.card | {"told": list(call.told)})
                return
            if call.settled:
                self._ending, ending = None, call.copy_to(Outcome())
            else:  # A save from another thread must not overwrite the ending that was stored ahead.
                ending = self._ending = ending or self._ending
            with self._database.explained("written"):
                self._save_parts(ending)
            refused = {name: pieces.refusal for name, pieces in self._pieces.items() if pieces.refusal}
            for why in refused.values():
                call.note(why)
            self._put_card(self._card(ending) | {"refused": refused})

    def forget_ending(self) -> None:
        self._ending = None

    def _put_card(self, card: dict[str, Any]) -> None:
        self._database.put_together([*self._changes, ("call", self.key, Record(json.dumps(mask_all(card))))])
        self._changes.clear()

    def _card(self, ending: Outcome | None) -> dict[str, Any]:
        call = self.call
        self._arguments = self._arguments or fields.arguments_data(call.arguments)
        return {
            "ref": call.ref,
            "name": call.name,
            "arguments": self._arguments,
            **fields.data_of(call, fields.CALL_FIELDS),
            # A call that has ended since its parts were looked at is saved again.
            **fields.data_of(ending or Outcome("running" if call.started else "queued"), fields.END_FIELDS),
            "elapsed": None if call.started is None else call.elapsed,
            "saved": time.time() - (time.monotonic() - call.ended if call.ended else 0),
            "run": self.run and self.run.id,
            "lasting": self.run.published_name if self.run else "",
            "notices": self.notices,
            "items": len(call.items.states) if call.items else None,
            "undone": bool(call.items and call.items.has_work_left),
            "search": bool(call.items and call.items.search_state),
            "nested": call.nested and self._nested(call.nested),
            "rows": 0 if call.table is None else len(call.table),
            "partial_is_value": bool(ending and call.partial is not None and call.partial is ending.value),
            "parts": {name: pieces.count for name, pieces in self._pieces.items() if pieces.count},
        }

    def _save_parts(self, ending: Outcome | None) -> None:
        if self.call.items:
            # A large input is not written while the turn waits for its batch to be taken on.
            if self.batch and (ending or (self.run and self.run.pool)):
                self.batch.save(self._pieces["plan"])
            return
        is_rested = bool(ending) or time.monotonic() >= self._rest_until
        seconds = 0.0
        for name, codec in self._codecs.items():
            if is_rested or not codec.is_costly:
                began = time.monotonic()
                codec.save(self.call, ending, self._pieces[name])
                seconds += (time.monotonic() - began) * codec.is_costly
        if is_rested:
            self._rest_until = time.monotonic() + seconds / _SHARE_OF_TIME


class _PartRecords:
    """The `Pieces` of one part of a call. Its writer's lock guards it."""

    def __init__(self, database: Database, key: int, name: str, count: int, changes: list[_Change]) -> None:
        self.count, self.refusal = count, ""
        self._blobs, self._key, self._name, self._changes = database.blobs, key, name, changes

    def add(self, piece: object, *, afresh: bool = False, pickles: bool = True) -> None:
        try:
            record = pack(piece, self._blobs, pickles=pickles)
        except NotStorable as error:
            if self._name != "partial":  # It only showed how far the work had come.
                self.refusal = refusal(self._name, piece, error)
            return
        if afresh:
            self.clear()
        self._changes.append(("part", f"{self._key}/{self._name}/{self.count}", record))
        self.count += 1

    def clear(self) -> None:
        self._changes += [("part", f"{self._key}/{self._name}/{at}", None) for at in range(self.count)]
        self.count = 0
