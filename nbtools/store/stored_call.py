"""A tool call from an earlier process. Its large parts are read when they are first wanted."""

from __future__ import annotations

import threading
import time
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ..events import Usage
from ..tasks.run import Cancelled, Run
from ..tasks.task import Task
from ..transcript.call import Call
from ..transcript.figures import FigureImage, LiveFigure
from ..transcript.log import Log
from ..transcript.watched import ENDED
from . import parts
from .database import Database
from .errors import StoreError, Unavailable
from .values import unpack

if TYPE_CHECKING:
    import pandas as pd

    from ..tables.store import RowStore


@dataclass(frozen=True)
class StoredFigure:
    """The last image of a figure, where the figure itself is gone."""

    png: bytes

    def _repr_png_(self) -> bytes:
        return self.png

    def __repr__(self) -> str:
        return "<Figure>"


class StoredCall(Call):
    """Any thread may read it. A part that cannot be read is named on the card, and is tried again later."""

    lazy: tuple[str, ...] = ("value", "table", "metrics", "log", "partial", "figure")

    def __init__(self, database: Database, key: int, card: dict[str, Any]) -> None:
        super().__init__(card["ref"], card["name"], parts.arguments_from(card["arguments"]))
        self.database, self.key, self.card = database, key, card
        self.reading = threading.RLock()
        #: False once it runs again, when its card is out of date.
        self.is_stored = True
        self.called_as, self.message = card["called_as"], card["message"]
        self.code, self.task_id, self.told = card["code"], card["task_id"], list(card["told"])
        self.usage, self.notes = Usage(*card["usage"]), tuple(card["notes"])
        self.bars = {bar.key: bar for bar in map(parts.bar_from, card["bars"])}
        self.value_is_rows, self.unavailable = card["value_is_rows"], dict(card["refused"])
        self.status, self.error, self.traceback = card["status"], card["error"], card["traceback"]
        self.ended = time.monotonic() - (time.time() - card["saved"])
        self.started = None if card["elapsed"] is None else self.ended - card["elapsed"]
        #: Whether its process ended first.
        self.is_lost = self.status not in ENDED
        if self.is_lost:
            when = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(card["saved"]))
            self.status = "cancelled"
            self.error = f"It was cut off when Python or its agent stopped. Last seen at {when}."
        for name in self.lazy:
            del vars(self)[name]

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if name not in self.lazy:
                raise AttributeError(name)
            return self._load(name)

    def _load(self, name: str) -> Any:
        with self.reading:
            if name in vars(self):
                return vars(self)[name]
            try:
                vars(self)[name] = getattr(self, f"_read_{name}")()
            except (Unavailable, StoreError) as error:
                self.unavailable[name] = why = f"Its {name} cannot be read from the session. {error}"
                self.note(why)
                return Log() if name == "log" else None
            if name not in self.card["refused"] and (why := self.unavailable.pop(name, "")):
                self.notes = tuple(note for note in self.notes if note != why)
                self.partial_count += 1
                self.touch()
            return vars(self)[name]

    def reopen(self) -> None:
        self.is_stored = self.is_lost = False
        self.unavailable, self.figure = {}, None
        super().reopen()

    def whole(self, name: str) -> Any:
        """That part, or else an error that says why it cannot be had."""
        part = getattr(self, name)
        if why := self.unavailable.get(name):
            raise Unavailable(f"{self.name}: {why}")
        return part

    def ended_run(self) -> Run:
        run = Run(self.name, self.arguments, call=self, task_id=self.card["run"])
        run.task = _StoredTask(run, self)
        self.settle(run)
        return run

    def settle(self, run: Run) -> None:
        run.cancelled = self.status == "cancelled"
        run.error = Cancelled(self.error) if self.is_lost else parts.error_from(self.card["exception"])
        run.finished.set_result(None)

    def pieces(self, part: str) -> list[Any]:
        pieces = []
        for number in range(self.card["parts"].get(part, 0)):
            if (data := self.database.get("part", f"{self.key}/{part}/{number}")) is None:
                raise self.database.damaged(f"a part of call {self.key} is missing")
            pieces.append(unpack(data, self.database.blobs))
        return pieces

    def _read_value(self) -> object:
        if self.value_is_rows and self.status == "done":
            if "table" in self.card["refused"]:
                raise Unavailable(self.card["refused"]["table"])
            return self.pieces("table")[0]["frame"]
        return next(iter(self.pieces("value")), None)

    def _read_table(self) -> RowStore | None:
        if not (pieces := self.pieces("table")):
            return None
        import numpy as np

        from ..tables.store import RowStore

        table, latest = RowStore(), np.empty(0, "int64")
        for piece in pieces:
            entries = np.arange(len(table), len(table) + len(piece["frame"]))
            table.append(piece["frame"])
            if (rows := piece.get("rows")) is None:
                latest = np.concatenate([latest, entries])
            else:
                latest = np.pad(latest, (0, max(0, int(rows.max()) + 1 - len(latest))))
                latest[rows] = entries
        if len(latest) == len(table):
            return table
        # Some rows took the place of earlier ones.
        frame, has_labels, table = table.frame(latest), table.shape()[1], RowStore()
        table.append(frame if has_labels else frame.reset_index(drop=True))
        return table

    def _read_metrics(self) -> object:
        return parts.metrics_from(pieces) if (pieces := self.pieces("metrics")) else None

    def _read_log(self) -> Log:
        return parts.log_from(next(iter(self.pieces("log")), []))

    def _read_partial(self) -> object:
        if pieces := self.pieces("partial"):
            return pieces[0]
        if self.card["partial_is_value"] and self.value is not None:
            return self.value
        return StoredFigure(self.figure.image.png) if self.figure and self.figure.image else None

    def _read_figure(self) -> LiveFigure | None:
        if not (pieces := self.pieces("figure")):
            return None
        figure = LiveFigure(self)
        figure.image = FigureImage(pieces[0])
        return figure


class _StoredTask(Task):
    """Where a part cannot be read it raises, so that nobody takes None for the result."""

    def __init__(self, run: Run, call: StoredCall) -> None:
        super().__init__(run)
        self._call = call

    @property
    def value(self) -> Any:
        return self._call.whole("value")

    @property
    def table(self) -> pd.DataFrame:
        self._call.whole("table")
        return super().table

    @property
    def metrics(self) -> pd.DataFrame:
        self._call.whole("metrics")
        return super().metrics
