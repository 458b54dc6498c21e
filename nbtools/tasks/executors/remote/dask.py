"""Running tasks on a Dask cluster."""

from __future__ import annotations

import threading
import uuid
from contextlib import suppress
from typing import Any

import distributed

from ....transcript.failures import describe
from ...job import Job
from ...loop_thread import in_daemon_thread
from ...run import Run
from ..threads import Threads
from .dask_worker import QUEUE_SIZE, Packet, perform
from .messages import decode
from .pickling import pack_job
from .receiver import Receiver


class Dask:
    """Hands tasks to a `distributed.Client`, in order. Any thread may use it."""

    def __init__(self, client: Any, limit: int | None) -> None:
        if client.asynchronous:
            raise ValueError(
                "An asynchronous Dask Client cannot run tasks. Make one with asynchronous=False."
            )
        self._client = client
        self._limit = limit
        self._submitters = Threads(limit or 1, self._submit)
        self._lock = threading.Lock()
        self._channel: _UpdateQueue | None = None

    def start(self, job: Job, run: Run) -> None:
        self._submitters.start(job, run)

    def hurry(self, run: Run, waiter: object) -> None:
        self._submitters.hurry(run, waiter)

    def release(self, wait: bool) -> None:
        with self._lock:
            channel = self._channel
            if channel is None or channel.busy:
                return
            self._channel = None
        closing = in_daemon_thread(channel.close, "nbtools-dask-close")
        if wait:
            with suppress(TimeoutError):  # The scheduler may be out of reach.
                closing.exception(5)

    def _submit(self, job: Job, run: Run) -> None:
        try:
            if self._client.status != "running":
                raise ConnectionError(f"The Dask client is {self._client.status}, so it cannot run a task.")
            key, parcel = f"{run.call.name}-{uuid.uuid4().hex}", pack_job(job, run.arguments)
            with self._lock:
                if self._channel is None or self._channel.broken:
                    self._channel = _UpdateQueue(self._client)
                channel, stream = self._channel, _TaskPackets(run)
                channel.route(key, stream)
            future = self._client.submit(perform, key, channel.name, parcel, key=key)
            # Not on Dask's one thread for callbacks, since the end of a run calls the user's code.
            future.add_done_callback(lambda _: in_daemon_thread(lambda: stream.end(future), "nbtools-dask"))
            run.when_ended(lambda _: future.release())
        except BaseException as error:
            run.fail(error, "")
        if self._limit:
            run.finished.result()


class _TaskPackets:
    """One task's packets, put in order across the attempts that Dask makes. Any thread may use it."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self._receiver = Receiver(run)
        self._changed = threading.Condition()
        self._attempts: list[str] = []
        self._played = 0
        run.when_ended(self._wake)

    def play(self, packet: Packet) -> None:
        with self._changed:
            if packet.attempt not in self._attempts:
                if self._attempts:
                    self._receiver.restart()
                self._attempts.append(packet.attempt)
                self._played = 0
                self.run.begin(ago=packet.age)
            if packet.attempt == self._attempts[-1] and packet.number == self._played:
                for message in decode(packet.messages):
                    self._receiver.receive(message)
                self._played += 1
                self._changed.notify_all()

    def end(self, future: Any) -> None:
        """Play the last packet, once those that were queued before it have come."""
        if self.run.call.settled:
            return
        try:
            last: Packet = future.result()
            with self._changed:
                self._changed.wait_for(lambda: self.run.call.settled or self._may_play(last))
                self.play(last)
            if not self.run.call.settled:
                raise RuntimeError("Dask ran this task on two workers at once, and their updates are mixed.")
        except BaseException as error:
            self.run.fail(error if future.client.status == "running" else _lost(error), "")

    def _may_play(self, last: Packet) -> bool:
        if last.attempt not in self._attempts:
            return last.number == 0
        return last.attempt != self._attempts[-1] or last.number == self._played

    def _wake(self, _: Run) -> None:
        with self._changed:
            self._changed.notify_all()


class _UpdateQueue:
    """A Dask queue, and the thread that reads it.

    Unlike Dask's event log, a queue keeps nothing that has been read, and slows a worker that outruns it.
    """

    def __init__(self, client: Any) -> None:
        self._queue: Any = distributed.Queue(client=client, maxsize=QUEUE_SIZE)  # type: ignore[no-untyped-call]
        self.name: str = self._queue.name
        self.broken = False
        self._streams: dict[str, _TaskPackets] = {}
        self._reader = threading.Thread(target=self._read, name="nbtools-dask-updates", daemon=True)
        self._reader.start()

    @property
    def busy(self) -> bool:
        return any(not stream.run.call.settled for stream in list(self._streams.values()))

    def route(self, key: str, stream: _TaskPackets) -> None:
        self._streams[key] = stream
        stream.run.when_ended(lambda _: self._streams.pop(key))

    def close(self) -> None:
        if not self.broken:
            self._queue.put(None)
            self._reader.join()
            self._queue.close()

    def _read(self) -> None:
        try:
            while (fields := self._queue.get()) is not None:
                self._deliver(Packet(*fields))
        except BaseException as error:
            self.broken = True
            for stream in list(self._streams.values()):
                stream.run.fail(_lost(error), "")

    def _deliver(self, packet: Packet) -> None:
        if stream := self._streams.get(packet.key):
            stream.play(packet)


def _lost(cause: BaseException) -> ConnectionError:
    return ConnectionError(f"The connection to the Dask cluster was closed or lost ({describe(cause)}).")
