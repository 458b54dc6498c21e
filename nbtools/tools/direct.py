"""Calling a tool by hand, with no model and no task."""

from __future__ import annotations

import queue
from collections.abc import Callable, Iterator
from contextvars import copy_context
from typing import Any

from ..tasks.job import Job, Placeholder
from ..tasks.loop_thread import in_daemon_thread, running_loop
from ..tasks.tool_context import acting_sink
from ..updates import Metrics, Part, Progress, Rows, append_rows
from ..waiting import block_until_any


class _DirectOutlet:
    """An outlet that keeps only rows, which may be the result. Bars and metrics go to the calling tool."""

    def __init__(self, on_parts: Callable[[list[Part]], object] = lambda parts: None) -> None:
        self.batches: list[Rows] = []
        self.stopped = False
        self._on_parts = on_parts
        self._outer = acting_sink()

    @property
    def cancelled(self) -> bool:
        return self.stopped or (self._outer is not None and self._outer.cancelled)

    def partial(self, value: object) -> None:
        if isinstance(value, Rows):
            self.batches.append(value)
        elif isinstance(value, Progress | Metrics) and self._outer is not None:
            self._outer.partial(value)

    def chunk(self, parts: list[Part]) -> None:
        self._on_parts(parts)

    def notify(self, text: str) -> None:
        if self._outer is not None:
            self._outer.notify(text)


def call_here(job: Job) -> Any:
    sink = _DirectOutlet()
    context = copy_context()
    if job.is_async and running_loop():
        try:
            work = in_daemon_thread(lambda: context.run(job.run_inline, sink), "nbtools-call")
            block_until_any([work])
            value = work.result()
        finally:
            sink.stopped = True
    else:
        value = job.run_inline(sink)
    if value is not Placeholder.WHOLE_TABLE:
        return value
    from ..tables.row_store import RowStore

    table = RowStore()
    for batch in sink.batches:
        append_rows(table, batch)
    return table.frame()


def chunks(job: Job) -> Iterator[Part]:
    """The parts as they are sent. Leaving early cancels the tool."""
    sent: queue.SimpleQueue[list[Part] | None] = queue.SimpleQueue()
    sink = _DirectOutlet(sent.put)
    context = copy_context()
    try:
        work = in_daemon_thread(lambda: context.run(job.run_inline, sink), "nbtools-call")
        work.add_done_callback(lambda _: sent.put(None))
        for parts in iter(sent.get, None):
            yield from parts
        work.result()
    finally:
        sink.stopped = True
