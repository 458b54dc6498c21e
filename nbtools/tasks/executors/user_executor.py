"""Running tasks on the user's own `concurrent.futures.Executor`."""

from __future__ import annotations

from concurrent.futures import Executor, Future
from contextvars import copy_context
from functools import partial
from typing import Any

from ..job import Job
from ..loop_thread import in_daemon_thread
from ..run import Run
from .threads import Threads, execute


class UserExecutor:
    """Hands tasks to an executor, which stays the user's to shut down. Any thread may use it."""

    def __init__(self, executor: Executor, limit: int | None) -> None:
        self._executor, self._limit = executor, limit
        self._slots = Threads(limit, self._submit_and_wait) if limit else None
        self._submitted: dict[Run, tuple[Future[Any], _SubmittedJob]] = {}

    def start(self, job: Job, run: Run) -> None:
        (self._slots.start if self._slots else self._submit)(job, run)

    def prioritize(self, run: Run, waiter: object) -> None:
        """A waiting task keeps the executor's thread, so its queued child runs on a thread of ours."""
        if self._slots:
            self._slots.prioritize(run, waiter)
        if getattr(waiter, "runner", None) is self and (submitted := self._submitted.pop(run, None)):
            future, work = submitted
            if future.cancel():
                in_daemon_thread(work, "nbtools-task")

    def for_batch(self, common: Job, concurrency: int | None) -> tuple[UserExecutor, int | None]:
        return (UserExecutor(self._executor, None), concurrency) if concurrency else (self, self._limit)

    def release(self, wait: bool) -> None:
        pass

    def _submit(self, job: Job, run: Run) -> None:
        def done(future: Future[bytes | None]) -> None:
            taken_back = self._submitted.pop(run, None) is None and future.cancelled()
            if not run.call.settled and not taken_back:
                # Not on the executor's own thread, since the end of a run calls the user's code.
                in_daemon_thread(partial(_end, future, run), "nbtools-executor")

        try:
            future = self._executor.submit(_call, work := _SubmittedJob(job, run), run.id)
        except Exception as error:
            run.fail(error, "")
        else:
            self._submitted[run] = future, work
            future.add_done_callback(done)
            run.on_cancel(future.cancel)
            if run.is_awaited and run.parent:
                self.prioritize(run, run.parent())

    def _submit_and_wait(self, job: Job, run: Run) -> None:
        self._submit(job, run)
        run.finished.result()


class _SubmittedJob:
    """Called in this process, it streams. If the executor pickles it, it becomes a recording."""

    def __init__(self, job: Job, run: Run) -> None:
        self._job = job
        self._run = run
        self._context = copy_context()

    def __call__(self) -> None:
        self._context.run(execute, self._job, self._run)

    def __reduce__(self) -> tuple[Any, ...]:
        from .remote.collected_job import record
        from .remote.pickling import pack_job

        try:
            pickled_job = pack_job(self._job, self._run.arguments, getattr(self._run, "batch", None))
        except Exception as error:
            # Some executors put a vaguer error of their own in this one's place.
            self._run.fail(error, "")
            raise
        # The last that is seen of the job until it ends.
        self._run.begin()
        return partial, (record, pickled_job)


def _call(work: Any, task_id: str) -> Any:
    """`task_id` keeps an executor that caches by arguments from taking two tasks for one."""
    return work()


def _end(future: Future[bytes | None], run: Run) -> None:
    if future.cancelled():
        run.cancel()
    elif error := future.exception():
        run.fail(error, "")
    elif recording := future.result():
        from .remote.messages import decode
        from .remote.receiver import Receiver

        receiver = Receiver(run)
        for message in decode(recording):
            receiver.receive(message)
