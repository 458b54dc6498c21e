"""Running tasks on a Dask cluster."""

from __future__ import annotations

import threading
import uuid
from contextlib import suppress
from typing import Any

from ...job import Job
from ...loop_thread import in_daemon_thread
from ...run import Run
from ..threads import Threads
from .dask_items import DaskItems
from .dask_published import PublishedWork
from .dask_updates import TaskPackets, UpdateQueue, check_running
from .dask_worker import perform
from .pickling import pack_job


class Dask:
    """Hands tasks to a `distributed.Client`, in order. Any thread may use it."""

    def __init__(self, client: Any, limit: int | None) -> None:
        if client.asynchronous:
            raise ValueError(
                "An asynchronous Dask Client cannot run tasks. Make one with asynchronous=False."
            )
        self._client = client
        self.published_work = PublishedWork(client)
        self._limit = limit
        self._submitters = Threads(limit or 1, self._submit)
        self._lock = threading.Lock()
        self._channel: UpdateQueue | None = None

    def start(self, job: Job, run: Run) -> None:
        self._submitters.start(job, run)

    def prioritize(self, run: Run, waiter: object) -> None:
        self._submitters.prioritize(run, waiter)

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

    def for_batch(self, common: Job, concurrency: int | None) -> tuple[DaskItems, int | None]:
        return DaskItems(self._client, common, self._route, self.published_work), concurrency or self._limit

    def _route(self, key: str, stream: TaskPackets) -> UpdateQueue:
        with self._lock:
            if self._channel is None or self._channel.broken:
                self._channel = UpdateQueue(self._client)
            self._channel.route(key, stream)
            return self._channel

    def _submit(self, job: Job, run: Run) -> None:
        try:
            check_running(self._client)
            stream = TaskPackets(run)
            if (future := self.published_work.take(run)) is not None:
                self.published_work.resume({run: future}, self._route(future.key, stream).name)
            else:
                key, pickled_job = f"{run.call.name}-{uuid.uuid4().hex}", pack_job(job, run.arguments)
                queue = self._route(key, stream)
                future = self._client.submit(
                    perform, key, queue.name, pickled_job, b"", run.published_name, key=key
                )
                if run.published_name:
                    self.published_work.hold({run: future})
            # Not on Dask's one thread for callbacks, since the end of a run calls the user's code.
            future.add_done_callback(lambda _: in_daemon_thread(lambda: stream.end(future), "nbtools-dask"))
            run.when_ended(lambda _: future.release())
        except BaseException as error:
            run.fail(error, "")
        if self._limit:
            run.finished.result()
