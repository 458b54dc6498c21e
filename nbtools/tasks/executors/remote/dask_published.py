"""Work that stays on a Dask cluster when its kernel goes, and is picked up by the next.

Its futures are published datasets, named "PUBLISHED_NAME/…", each a dict by task id.
"""

from __future__ import annotations

import threading
import uuid
from collections import defaultdict
from contextlib import suppress
from functools import partial
from typing import Any

from ...loop_thread import in_daemon_thread
from ...run import Run
from .dask_worker import READERS


class PublishedWork:
    """Any thread may use it."""

    def __init__(self, client: Any) -> None:
        self._client = client
        self._kept: set[str] = set()
        self._found: dict[str, Any] = {}
        self._lock = threading.Lock()
        self._cancelled: list[Any] = []
        self._finished: list[str] = []
        self._is_clearing = False

    def datasets(self) -> dict[str, list[str]]:
        """What the cluster holds, by published name."""
        found = defaultdict(list)
        for dataset in self._client.list_datasets() if self._client.status == "running" else ():
            found[str(dataset).partition("/")[0]].append(dataset)
        return dict(found)

    def keeps(self, run: Run) -> bool:
        """Whether the cluster has this task or batch, and goes on with it if Python exits."""
        return run.published_name in self._kept

    def hold(self, futures: dict[Run, Any]) -> None:
        """Have the cluster keep these, which belong to one task or batch, until all have ended."""
        name, left = f"{next(iter(futures)).published_name}/{uuid.uuid4().hex}", set(futures)
        self._client.publish_dataset({run.id: future for run, future in futures.items()}, name=name)
        self._kept.add(next(iter(futures)).published_name)

        def ended(future: Any, run: Run) -> None:
            with self._lock:
                left.remove(run)
                finished = [] if left else [name]
            self._clear([future] if run.cancelled else [], finished)

        for run, future in futures.items():
            run.when_ended(partial(ended, future))

    def pick_up(self, run: Run, datasets: list[str]) -> None:
        """Let `take` give the futures of this task, or of this batch's items."""
        found: dict[str, Any] = {}
        for name in datasets:
            found |= self._client.get_dataset(name, default={})
        self._found |= found
        run.when_ended(lambda _: self._clear([self._found.pop(key, None) for key in found], datasets))

    def take(self, run: Run) -> Any:
        """The future that an earlier kernel left for this run, or None."""
        if (future := self._found.pop(run.id, None)) is not None:
            run.when_ended(lambda _: self._clear([future] if run.cancelled else [], []))
        return future

    def resume(self, futures: dict[Run, Any], queue_name: str) -> None:
        """Have the workers send all of these runs' updates again, to that queue."""
        name = next(iter(futures)).published_name
        self._kept.add(name)
        self._client.set_metadata([READERS, name], [queue_name, uuid.uuid4().hex])
        with suppress(Exception):  # The scheduler may refuse to run code, or lack nbtools.
            hit = self._client.run_on_scheduler(
                _keys_with_dead_workers, [future.key for future in futures.values()]
            )
            for run, future in futures.items():
                if future.key in hit:
                    run.ran_again()

    def _clear(self, cancelled: list[Any], finished: list[str]) -> None:
        with self._lock:
            self._cancelled += [future for future in cancelled if future is not None]
            self._finished += finished
            if (self._cancelled or self._finished) and not self._is_clearing:
                self._is_clearing = True
                in_daemon_thread(self._tell_cluster, "nbtools-dask-clear")

    def _tell_cluster(self) -> None:
        while True:
            with self._lock:
                cancelled, finished, self._cancelled, self._finished = self._cancelled, self._finished, [], []
                if not (cancelled or finished):
                    self._is_clearing = False
                    return
            with suppress(Exception):  # With the connection gone, the work is left for the next kernel.
                if cancelled:
                    self._client.cancel(cancelled, force=True)
                for name in finished:
                    self._client.unpublish_dataset(name)


def _keys_with_dead_workers(keys: list[str], dask_scheduler: Any) -> list[str]:
    return [key for key in keys if key in dask_scheduler.tasks and dask_scheduler.tasks[key].suspicious]
