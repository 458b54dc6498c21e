"""The way back from a Dask worker to its task."""

from __future__ import annotations

import threading
from typing import Any

import distributed

from ....transcript.failures import describe
from ...run import Run
from .dask_worker import QUEUE_SIZE, Packet
from .messages import decode
from .receiver import Receiver


class TaskPackets:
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
                    self.run.ran_again()
                self._attempts.append(packet.attempt)
                self._played = 0
            if packet.messages:
                self.run.begin(ago=packet.age)
            if packet.attempt == self._attempts[-1] and packet.number == self._played:
                for message in decode(packet.messages):
                    self._receiver.receive(message)
                self._played += 1
                self._changed.notify_all()

    def end(self, future: Any, gathered: Packet | None = None) -> None:
        """Play the last packet, once those that were queued before it have come."""
        if self.run.call.settled:
            return
        try:
            last: Packet = gathered or future.result()
            for packet in last.earlier:
                self.play(packet._replace(age=last.age))
            with self._changed:
                self._changed.wait_for(lambda: self.run.call.settled or self._may_play(last))
                self.play(last)
            if not self.run.call.settled:
                raise RuntimeError("Dask ran this task on two workers at once, and their updates are mixed.")
        except BaseException as error:
            self.run.fail(error if future.client.status == "running" else lost(error), "")

    def _may_play(self, last: Packet) -> bool:
        if last.attempt not in self._attempts:
            return last.number == 0
        return last.attempt != self._attempts[-1] or last.number == self._played

    def _wake(self, _: Run) -> None:
        with self._changed:
            self._changed.notify_all()


class UpdateQueue:
    """A Dask queue, and the thread that reads it.

    Unlike Dask's event log, a queue keeps nothing that has been read, and slows a worker that outruns it.
    """

    def __init__(self, client: Any) -> None:
        self._queue: Any = distributed.Queue(client=client, maxsize=QUEUE_SIZE)  # type: ignore[no-untyped-call]
        self.name: str = self._queue.name
        self.broken = False
        self._streams: dict[str, TaskPackets] = {}
        self._reader = threading.Thread(target=self._read, name="nbtools-dask-updates", daemon=True)
        self._reader.start()

    @property
    def busy(self) -> bool:
        return any(not stream.run.call.settled for stream in list(self._streams.values()))

    def route(self, key: str, stream: TaskPackets) -> None:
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
                stream.run.fail(lost(error), "")

    def _deliver(self, packet: Packet) -> None:
        if stream := self._streams.get(packet.key):
            stream.play(packet)


def lost(cause: BaseException) -> ConnectionError:
    return ConnectionError(f"The connection to the Dask cluster was closed or lost ({describe(cause)}).")


def check_running(client: Any) -> None:
    if client.status != "running":
        raise ConnectionError(f"The Dask client is {client.status}, so it cannot run a task.")
