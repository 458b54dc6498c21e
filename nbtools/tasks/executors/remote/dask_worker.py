"""What a Dask worker runs for a task."""

from __future__ import annotations

import threading
import time
import uuid
from collections.abc import Callable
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
#: The scheduler's metadata that names the queue of a kernel which has picked up published work.
READERS = "nbtools-readers"
_INTERVAL, _READER_INTERVAL = 0.04, 1.0
_BUFFER_BYTES = 4_000_000

#: The tools whose last call on this worker took less than one interval. A packet would double their cost.
_quick: set[str] = set()


class Packet(NamedTuple):
    """Some messages of one attempt at a task. The last is Dask's result, and the rest go by a queue."""

    key: str
    attempt: str
    number: int
    #: Seconds since the attempt's first message.
    age: float
    messages: bytes
    #: In the last packet of published work, all the others, since nobody may have read them.
    earlier: tuple[Packet, ...] = ()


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

    @property
    def age(self) -> float:
        return time.monotonic() - self._began if self._began else 0.0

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
        return Packet(self._key, self._attempt, self._taken - 1, self.age, data)

    def abandon(self) -> None:
        with self._changed:
            self._abandoned = True
            self._changed.notify_all()


class _Sender:
    """Puts packets on the queue. While that is full it waits, which in the end slows the tool."""

    def __init__(self, queue_name: str, buffer: _Buffer, wanted: Callable[[], bool]) -> None:
        self._queue_name, self._buffer, self._wanted = queue_name, buffer, wanted
        self._queue: Any = None

    def send(self, *, even_nothing: bool = False) -> None:
        if self._buffer or even_nothing:
            packet = self._buffer.take()
            while self._wanted() and not self._put(packet, 5):
                pass

    def last(self, ending: bytes) -> Packet:
        return self._buffer.take(ending)

    def close(self) -> None:
        if self._queue:
            self._queue.close()
        self._queue = None

    def _open_queue(self) -> Any:
        self._queue = self._queue or distributed.Queue(self._queue_name, maxsize=QUEUE_SIZE)  # type: ignore[no-untyped-call]
        return self._queue

    def _put(self, packet: Packet, seconds: float) -> bool:
        try:
            self._open_queue().put(tuple(packet), timeout=seconds)
        except TimeoutError:
            return False
        return True


class _PublishedSender(_Sender):
    """Never holds the tool up, since there may be no kernel. It keeps every packet, for the next one."""

    def __init__(self, queue_name: str, buffer: _Buffer, wanted: Callable[[], bool], name: str) -> None:
        super().__init__(queue_name, buffer, wanted)
        self._name = name
        self._packets: list[Packet] = []
        self._sent = 0
        self._reader: Any = None
        self._next_look = 0.0

    def send(self, *, even_nothing: bool = False) -> None:
        if self._buffer or even_nothing:
            self._packets.append(self._buffer.take())
        if time.monotonic() >= self._next_look:
            self._next_look = time.monotonic() + _READER_INTERVAL
            client: Any = distributed.get_client()
            if (reader := client.get_metadata([READERS, self._name], None)) != self._reader:
                self.close()
                self._reader, self._queue_name, self._sent = reader, reader[0], 0
        if unsent := self._packets[self._sent : self._sent + QUEUE_SIZE]:
            for packet in unsent[: max(0, QUEUE_SIZE - self._open_queue().qsize())]:
                if not self._put(packet._replace(age=self._buffer.age), _INTERVAL):
                    break
                self._sent += 1

    def last(self, ending: bytes) -> Packet:
        return self._buffer.take(ending)._replace(earlier=tuple(self._packets))


def perform(
    key: str, queue_name: str, pickled_job: bytes, own: bytes = b"", published_name: str = ""
) -> Packet | None:
    """Run the job on a thread of its own, so that a cancel frees Dask's thread whatever the job does."""
    worker = distributed.get_worker()

    def wanted() -> bool:
        # Dask marks it so when its future is released, and when the client that held it has gone.
        task = worker.state.tasks.get(key)
        return task is not None and task.state != "cancelled"

    capture_output()
    buffer, context = _Buffer(key), copy_context()
    sender = (
        _PublishedSender(queue_name, buffer, wanted, published_name)
        if published_name
        else _Sender(queue_name, buffer, wanted)
    )
    if (name := key.partition("-")[0]) not in _quick:
        sender.send(even_nothing=True)  # So that the attempt is known even if it kills its worker at once.
    outbox = Outbox(buffer.add)
    work = in_daemon_thread(lambda: context.run(outbox.perform, pickled_job, own), "nbtools-task")
    try:
        while not futures.wait([work], _INTERVAL).done:
            if not wanted():
                return None
            sender.send()
        (_quick.add if buffer.age < _INTERVAL else _quick.discard)(name)
        return sender.last(encode(work.result()))
    finally:
        if not work.done():
            outbox.cancel()
        buffer.abandon()
        sender.close()
