"""An agent's turns in its session."""

from __future__ import annotations

import threading
from collections.abc import Mapping
from functools import partial
from itertools import count, takewhile
from typing import Any

from ..events import Notice
from ..store import fields
from ..store.database import Database
from ..store.errors import NotStorable
from ..store.session import Session
from ..store.turns import turn_data, turn_from
from ..store.values import pack_now, unpack
from ..transcript.call import Call
from ..transcript.turn import Attachment
from .turn import TurnState, Unread


class TurnWriter:
    """Any thread may use it."""

    is_changing = False

    def __init__(self, turns: StoredTurns, place: int, state: TurnState, data: dict[str, Any]) -> None:
        self.place, self.state = place, state
        self._turns, self._data = turns, data
        self._lock = threading.Lock()
        state.record.watch(self.mark)

    def mark(self) -> None:
        self._turns.session.saver.mark(self)

    def pass_to(self, turns: StoredTurns) -> None:
        with self._lock:
            self._turns = turns
        self.mark()  # A save in between has found the earlier agent's turns closed.

    def save(self) -> None:
        session, state, record = self._turns.session, self.state, self.state.record
        with self._lock:
            if not self._turns.is_open:
                return
            attachments = [[one.name, one.text, one.png] for one in record.attachments]
            data = turn_data(record, session.key_of) | {
                "request": None if state.request == record.prompt else state.request,
                "depth": state.depth,
                "digest": state.digest,
                "cell": state.cell,
                "exception": fields.error_data(state.error),
                "follow_ups": [
                    [self._turns.places[later], later.home is record]
                    for later in list(record.follow_ups)
                    if later in self._turns.places
                ],
                "value": self._value_source(),
                "attachments": self._keep("attachments", attachments or None),
                "output": self._keep("output", state.output),
            }
            if data != self._data:
                session.put("turn", self.place, data)
                self._data = data

    def _value_source(self) -> int | None:
        """The key of the call whose result is the turn's value."""
        if (value := self.state.value) is not None:
            for call in reversed([*self.state.record.answers, *list(self.state.record.calls.values())]):
                if vars(call).get("value") is value:
                    return self._turns.session.key_of(call)
        return self._data.get("value")

    def _keep(self, name: str, value: object) -> bool:
        """Write a part that never changes, once. Returns whether there is one."""
        if value is None or self._data.get(name):
            return bool(self._data.get(name))
        database = self._turns.session.database
        try:
            with database.explained("written"):
                database.put("turn part", f"{self.place}/{name}", pack_now(value, database.blobs))
        except NotStorable as error:
            notice = Notice(f"The {name} cannot be kept in the session ({error}).")
            if notice not in self.state.record.segments:
                self.state.record.add(notice)
            return False
        return True


class StoredTurns:
    """Keeps a list of turns that only grows. Any thread may use it."""

    def __init__(self, session: Session, turns: list[TurnState]) -> None:
        self.session = session
        self.is_open = True
        self.places: dict[object, int] = {}
        self._turns = turns
        self._writers: list[TurnWriter] = []
        self._lock = threading.Lock()

    def inherit(self, earlier: StoredTurns) -> None:
        """Take over the turn objects of the session's last agent, whether or not they have been saved."""
        self._writers, self.places = list(earlier._writers), dict(earlier.places)
        for writer in self._writers:
            writer.pass_to(self)

    def read(self) -> list[TurnState]:
        """The stored turns, which the caller puts first in the list."""
        if self._writers:
            return [writer.state for writer in self._writers]
        stored, writers = self.session.read("turn"), list(self.session.writers.values())
        calls = {writer.key: writer.call for writer in writers}
        tasks = {writer.call: writer.run.task for writer in writers if writer.run and writer.call.task_id}
        # A kill may have come between the first saves of two turns. The later one had not begun.
        datas = [stored[key] for key in takewhile(stored.__contains__, map(str, count()))]
        states = [self._state_from(place, data, calls) for place, data in enumerate(datas)]
        for state, data in zip(states, datas, strict=True):
            state.tasks = [tasks[call] for call in state.record.calls.values() if call in tasks]
            for place, is_home in data["follow_ups"]:
                if place < len(states):
                    state.follow_ups.append(states[place].turn)
                    state.record.follow_with(states[place].record, drawn_here=is_home)
        for state, data in zip(states, datas, strict=True):
            self._add(state, data)
        return states

    def take_new(self) -> list[TurnWriter]:
        """Begin to keep the turns that have been listed since the last call."""
        with self._lock:
            return [self._add(state, {}) for state in self._turns[len(self._writers) :]]

    def writer_of(self, state: TurnState) -> list[TurnWriter]:
        """Empty for the placeholder turn of work that no turn started."""
        place = self.places.get(state.record)
        return [] if place is None else [self._writers[place]]

    def _add(self, state: TurnState, data: dict[str, Any]) -> TurnWriter:
        self._writers.append(writer := TurnWriter(self, len(self._writers), state, data))
        self.places[state.record] = writer.place
        return writer

    def _state_from(self, place: int, data: dict[str, Any], calls: Mapping[int, Call]) -> TurnState:
        record = turn_from(data, calls)
        state = TurnState(record, data["request"] or record.prompt or "", data["depth"])
        state.error = fields.error_from(data["exception"])
        state.digest, state.cell = data.get("digest", ""), data.get("cell")
        state.ended.set_result(None)
        if data["attachments"]:
            record.attachments = [
                Attachment(*one) for one in _read_part(self.session.database, place, "attachments")
            ]
        if data["output"]:
            state.output = Unread(partial(_read_part, self.session.database, place, "output"))
        if (call := calls.get(data["value"])) and call.source:
            state.value = Unread(partial(call.whole, "value"))
        elif call:
            state.value = call.value
        return state


def _read_part(database: Database, place: int, name: str) -> Any:
    return unpack(database.get("turn part", f"{place}/{name}") or "null", database.blobs)
