"""Running a batch's items on a Dask cluster: one Dask task each, handed over and collected in bulk."""

from __future__ import annotations

import threading
import time
import uuid
from collections.abc import Callable
from dataclasses import replace
from itertools import count
from typing import Any

from ...job import Job
from ...run import Run
from .dask_published import PublishedWork
from .dask_updates import TaskPackets, UpdateQueue, check_running, lost
from .dask_worker import Packet, perform
from .pickling import pack_job, pack_own

#: Seconds between two looks at the futures. A callback for each would cost as much as Dask's own work.
_SHORTEST_REST, _LONGEST_REST = 0.002, 0.1
#: A function with its fixed arguments goes with each task if it is this small, and otherwise once.
_SMALL = 20_000


class DaskItems:
    """Any thread may start an item. One thread, which lives while there are any, talks to Dask."""

    def __init__(
        self,
        client: Any,
        common: Job,
        route: Callable[[str, TaskPackets], UpdateQueue],
        published_work: PublishedWork,
    ) -> None:
        self._published_work = published_work
        self._client, self._common, self._route = client, common, route
        self._token, self._numbers = uuid.uuid4().hex, count()
        self._lock = threading.Lock()
        self._waiting: list[tuple[Job, Run]] = []
        self._is_working = False
        self._parcel: Any = None
        self._submitted: dict[str, tuple[Any, TaskPackets]] = {}

    def start(self, job: Job, run: Run) -> None:
        with self._lock:
            self._waiting.append((job, run))
            if not self._is_working:
                self._is_working = True
                threading.Thread(target=self._work, name="nbtools-dask-items", daemon=True).start()

    def prioritize(self, run: Run, waiter: object) -> None:
        pass

    def release(self, wait: bool) -> None:
        pass

    def _work(self) -> None:
        rest = _SHORTEST_REST
        while True:
            time.sleep(rest)
            ended = self._collect()
            with self._lock:
                waiting, self._waiting = self._waiting, []
                if not waiting and not self._submitted:
                    self._is_working, self._parcel = False, None
                    return
            if waiting:
                self._submit(waiting)
            # With a long backlog no worker waits for this thread, and larger rounds cost less.
            least = max(_SHORTEST_REST, len(self._submitted) / 10_000)
            rest = min(least if ended or waiting else max(least, rest * 1.5), _LONGEST_REST)

    def _submit(self, waiting: list[tuple[Job, Run]]) -> None:
        streams, parcels, found = {}, [], {}
        try:
            check_running(self._client)
            if self._parcel is None:
                pickled_job = pack_job(
                    replace(self._common, retries=waiting[0][0].retries), self._common.arguments
                )
                self._parcel = (
                    pickled_job
                    if len(pickled_job) <= _SMALL
                    else self._client.submit(bytes, pickled_job, pure=False)
                )
            for job, run in waiting:
                if (future := self._published_work.take(run)) is not None:
                    found[run], self._submitted[future.key] = future, (future, stream := TaskPackets(run))
                    queue = self._route(future.key, stream)
                elif not run.call.settled and (own := self._pack(job, run)):
                    key = f"{run.call.name}-{self._token}-{next(self._numbers):09}"
                    streams[key] = TaskPackets(run)
                    queue = self._route(key, streams[key])
                    parcels.append(own)
            if found:
                self._published_work.resume(found, queue.name)
            if keys := list(streams):
                name = waiting[0][1].published_name
                common = [queue.name] * len(keys), [self._parcel] * len(keys)
                futures = self._client.map(
                    perform, keys, *common, parcels, [name] * len(keys), key=keys, pure=False
                )
                self._submitted.update(zip(keys, zip(futures, streams.values(), strict=True), strict=True))
                if name:
                    self._published_work.hold(
                        {stream.run: future for future, stream in map(self._submitted.__getitem__, keys)}
                    )
        except BaseException as error:
            for _, run in waiting:
                run.fail(error, "")

    def _pack(self, job: Job, run: Run) -> bytes | None:
        try:
            return pack_own(job, self._common)
        except Exception as error:
            run.fail(error, "")
            return None

    def _collect(self) -> int:
        ended = {
            key: pair
            for key, pair in self._submitted.items()
            if pair[0].status not in ("pending", "lost") or pair[1].run.call.settled
        }
        finished = [future for future, _ in ended.values() if future.status == "finished"]
        try:
            check_running(self._client)
            packets: list[Packet] = self._client.gather(finished, errors="skip") if finished else []
        except BaseException as error:
            ended, packets = dict(self._submitted), []
            for _, stream in ended.values():
                stream.run.fail(lost(error), "")
        last = {packet.key: packet for packet in packets if packet}
        for key, (future, stream) in ended.items():
            stream.end(future, last.get(key))
            future.release()
            del self._submitted[key]
        return len(ended)
