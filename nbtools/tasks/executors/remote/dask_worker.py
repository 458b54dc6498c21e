"""What a Dask worker runs for a task."""

from __future__ import annotations

import threading
import time
import uuid
from concurrent import futures
from contextvars import copy_context
from typing import Any, NamedTuple

import distributed

from ....patches.output import capture_output
from ...loop_thread import in_daemon_thread
from .messages import encode
from .outbox import Outbox

#: How many packets may wait in the scheduler.
QUEUE_SIZE = 32
_INTERVAL = 0.04
_BUFFER_BYTES = 4_000_000


class Packet(NamedTuple):
    """Some messages of one attempt at a task. The last is Dask's result, and the rest go by a queue."""

    key: str
    attempt: str
    number: int
    #: Seconds since the attempt's first message.
    age: float
    messages: bytes


class _Buffer:
    """Messages that wait for the next packet. The tool waits while it is full."""

    def __init__(self, key: str) -> None:
        self._key = key
        self._attempt = uuid.uuid4().hex
        self._taken = 0
        self._began = 0.0
        self._data = bytearray()
        self._changed = threading.Condition()
        self._abandoned = False

    def __len__(self) -> int:
        return len(self._data)

    def add(self, data: bytes) -> None:
        with self._changed:
            self._changed.wait_for(lambda: len(self._data) < _BUFFER_BYTES or self._abandoned)
            self._began = self._began or time.monotonic()
            self._data += data

    def take(self, ending: bytes = b"") -> Packet:
        with self._changed:
            data, self._data = b"".join((self._data, ending)), bytearray()
            self._changed.notify_all()
        self._taken += 1
        age = time.monotonic() - self._began if self._began else 0.0
        return Packet(self._key, self._attempt, self._taken - 1, age, data)

    def abandon(self) -> None:
        with self._changed:
            self._abandoned = True
            self._changed.notify_all()


def perform(key: str, queue_name: str, parcel: bytes, own: bytes = b"") -> Packet | None:
    """Run the job on a thread of its own, so that a cancel frees Dask's thread whatever the job does."""
    worker = distributed.get_worker()

    def wanted() -> bool:
        # Dask marks it so when its future is released, and when the client that held it has gone.
        task = worker.state.tasks.get(key)
        return task is not None and task.state != "cancelled"

    capture_output()
    buffer, context = _Buffer(key), copy_context()
    outbox = Outbox(buffer.add)
    work = in_daemon_thread(lambda: context.run(outbox.perform, parcel, own), "nbtools-task")
    queue: Any = None
    try:
        while not futures.wait([work], _INTERVAL).done:
            if not wanted():
                return None
            if buffer:
                queue = queue or distributed.Queue(queue_name, maxsize=QUEUE_SIZE)  # type: ignore[no-untyped-call]
                packet = tuple(buffer.take())
                while wanted() and not _put(queue, packet):
                    pass
        return buffer.take(encode(work.result()))
    finally:
        if not work.done():
            outbox.cancel()
        buffer.abandon()
        if queue:
            queue.close()


def _put(queue: Any, packet: tuple[object, ...]) -> bool:
    try:
        queue.put(packet, timeout=5)
    except TimeoutError:
        return False
    return True
