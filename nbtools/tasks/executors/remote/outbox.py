"""The worker's side of a task."""

from __future__ import annotations

import itertools
import os
import pickle
import threading
import time
from collections.abc import Callable

from ....context import Displayed, Printed
from ....transcript.bars import Bar
from ....transcript.failures import describe, user_traceback
from ....transcript.figures import FigureThrottle, figure_of
from ....updates import Metrics, Part, Progress, Rows, as_progress
from ...tool_context import TaskCancelled
from .messages import (
    BarState,
    Began,
    Chunk,
    Ending,
    Notified,
    Partial,
    PickledRows,
    Raised,
    Restarted,
    Returned,
    Sampled,
    Update,
    encode,
)
from .pickling import pack, pack_rows, unpack_job, with_own

#: Seconds between two reports of where the bars stand.
INTERVAL = 0.05


class Outbox:
    """The `Sink` of a job that runs away from its task. Any thread may use it.

    Bars and figures are sampled. Everything else is sent at once, on the tool's thread, so a slow reader
    slows the tool, and what was sent before a crash has left.
    """

    def __init__(self, send: Callable[[bytes], object]) -> None:
        self.cancelled = False
        self._send = send
        self._pid = os.getpid()
        self._lock = threading.RLock()
        self._on_cancel: list[Callable[[], object]] = []
        self._closed = threading.Event()
        self._sampler: threading.Thread | None = None
        self._due = 0.0
        self._positions: dict[str, Progress | Sampled | Partial] = {}
        self._figures = FigureThrottle(lambda figure: self._pickle(figure)(), self._pickle, self._lock)
        self._serials = itertools.count()
        self._bars: dict[tuple[str, int], tuple[int, Bar, BarState | None]] = {}

    def perform(self, pickled_job: bytes, own: bytes = b"") -> Ending:
        """Run a pickled job on this thread. Every update has been sent when this returns.

        An item of a batch comes in two parts, the second from `pack_own`.
        """
        try:
            job = unpack_job(pickled_job)
            job = with_own(job, own) if own else job
            if self.cancelled:
                raise TaskCancelled
            self._post(Began())
            return Returned(pack(job.run(self), "The result"))
        except BaseException as error:
            return _raised(error)
        finally:
            with self._lock:
                self._figures.flush()
                self._sample()
                self._closed.set()

    def cancel(self) -> None:
        self.cancelled = True
        while self._on_cancel:
            self._on_cancel.pop()()

    def on_cancel(self, callback: Callable[[], object]) -> None:
        self._on_cancel.append(callback)
        if self.cancelled:
            callback()

    def partial(self, value: object) -> None:
        if isinstance(value, Progress):
            self._hold(value.label, value)
        elif isinstance(value, Metrics):
            self._post(value)
        elif isinstance(value, Rows):
            self._post(PickledRows(pack_rows(value)))
        elif isinstance(value, dict) and (progress := as_progress(value)):
            if _is_only_a_bar(value):
                self._hold(progress.label, _packed(value, sampled=True))
            else:
                self._post(_packed(value))
        elif figure_of(value) is not None:
            with self._lock:
                self._figures.offer(value)
        else:
            with self._lock:
                self._figures.flush()  # Sent later, it would take this one's place in the card.
            self._post(_packed(value))

    def chunk(self, parts: list[Part]) -> None:
        self._post(Chunk(parts))

    def notify(self, text: str) -> None:
        self._post(Notified(text))

    def restart(self) -> None:
        with self._lock:
            self._figures.flush()
            self._bars.clear()
            self._post(Restarted())

    @property
    def is_open(self) -> bool:
        return not self.cancelled and not self._closed.is_set() and os.getpid() == self._pid

    def write(self, entry: Printed | Displayed) -> bool:
        return self.is_open and self._post(entry)

    def sampled(self, progress: Progress) -> None:
        self._hold(progress.label, Sampled(progress))

    def track(self, bar: Bar) -> None:
        with self._lock:
            self._bars[bar.key] = (next(self._serials), bar, None)
            self._sample_soon()

    def _pickle(self, figure: object) -> Callable[[], object]:
        """Pickle a figure now, and return the function that posts it."""
        packed = _packed(figure, sampled=True)
        return lambda: self._post(packed)

    def _hold(self, label: str, position: Progress | Sampled | Partial) -> None:
        with self._lock:
            self._positions[str(label)] = position
            self._sample_soon()

    def _sample_soon(self) -> None:
        if time.monotonic() >= self._due:
            self._sample()
        if self._sampler is None:
            self._sampler = threading.Thread(target=self._keep_sampling, name="nbtools-bars", daemon=True)
            self._sampler.start()

    def _keep_sampling(self) -> None:
        while not self._closed.wait(INTERVAL):
            with self._lock:
                self._sample()

    def _sample(self) -> None:
        for key, (serial, bar, told) in list(self._bars.items()):
            ended, done = bar.ended is not None, bar.done
            seconds = bar.moved - bar.started
            state = BarState(serial, key, bar.depth, bar.label, done, bar.total, ended, bar.initial, seconds)
            if state != told:
                self._bars[key] = (serial, bar, state)
                self._post(state)
            if ended:
                del self._bars[key]
        self._post()
        self._due = time.monotonic() + INTERVAL

    def _post(self, *updates: Update) -> bool:
        with self._lock:
            # Positions that were held go first, to keep their place among the other updates.
            held, self._positions = self._positions, {}
            if sending := bool(held or updates) and self.is_open:
                self._send(b"".join(map(encode, (*held.values(), *updates))))
            return sending


def _is_only_a_bar(value: dict[object, object]) -> bool:
    """Of a dict that moves a bar: whether it says nothing more."""
    keys = value.keys() - {"label"}
    return keys == {"percent"} or (len(keys) == 2 and "total" in keys and "percent" not in keys)


def _packed(value: object, *, sampled: bool = False) -> Partial:
    try:
        data = pack(value, f"A partial of type {type(value).__name__}")
    except pickle.PicklingError as error:
        data = pickle.dumps(str(error))
    return Partial(data, type(value).__name__, sampled)


def _raised(error: BaseException) -> Raised:
    try:
        data = pack(error, "The error")
    except pickle.PicklingError:
        data = b""
    return Raised(data, describe(error), user_traceback(error))
