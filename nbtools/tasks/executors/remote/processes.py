"""Running tasks in a pool of worker processes."""

from __future__ import annotations

import threading
import time
from dataclasses import replace

from ....updates import Part
from ...job import Job
from ...loop_thread import shared_loop
from ...run import Run
from ..threads import Threads
from .messages import Ending, Restarted
from .pickling import pack_job
from .process import GRACE, Process
from .receiver import Receiver

#: Seconds after which an unused worker gives its memory back.
IDLE_LIMIT = 300.0


class Processes:
    """At most `max_workers` tasks at once, each alone in a process. Any thread may use it.

    A process is kept for the next task, with its imports, unless its task was cancelled or would not stop.
    """

    def __init__(self, max_workers: int) -> None:
        self._slots = Threads(max_workers, self._perform)
        self._lock = threading.Lock()
        #: Each with the time at which it fell idle, the longest idle first.
        self._idle: dict[Process, float] = {}
        self._busy: dict[Process, Run] = {}
        self._sweeping = False

    def start(self, job: Job, run: Run) -> None:
        self._slots.start(job, run)

    def prioritize(self, run: Run, waiter: object) -> None:
        self._slots.prioritize(run, waiter)

    def for_batch(self, common: Job, concurrency: int | None) -> tuple[Threads, int]:
        return self._slots.for_batch(common, concurrency)

    def release(self, wait: bool) -> None:
        self._close_idle(0)
        with self._lock:
            stopping = [process for process, run in self._busy.items() if run.call.settled]
        for process in stopping if wait else ():
            if not process.gone.wait(GRACE):
                process.kill()

    def _perform(self, job: Job, run: Run) -> None:
        receiver = Receiver(run)
        try:
            while True:
                try:
                    ending = self._attempt(
                        replace(job, retries=job.retries - receiver.failed_attempts), receiver
                    )
                    break
                except ChildProcessError as death:  # The worker's own loop of retries has died with it.
                    if run.call.settled or receiver.failed_attempts >= job.retries:
                        raise
                    receiver.receive(Restarted())
                    run.chunk([Part(text=f"Attempt {receiver.failed_attempts} failed. {death}\n")])
        except BaseException as error:
            run.fail(error, "")
        else:
            receiver.receive(ending)

    def _attempt(self, job: Job, receiver: Receiver) -> Ending:
        pickled_job = pack_job(job, receiver.run.arguments, getattr(receiver.run, "batch", None))
        process, ending = self._take(receiver.run), None
        try:
            return (ending := process.perform(pickled_job, receiver))
        finally:
            # Before the run ends, so that whatever its end starts finds this process free.
            self._give_back(process, finished=ending is not None)

    def _take(self, run: Run) -> Process:
        with self._lock:
            process = self._idle.popitem()[0] if self._idle else None
        if process and not process.alive:
            process.close()
            return self._take(run)
        process = process or Process()
        with self._lock:
            self._busy[process] = run
        return process

    def _give_back(self, process: Process, *, finished: bool) -> None:
        with self._lock:
            # Most trials of a search are pruned, and a new process would import everything again.
            if finished and self._busy[process].call.status in ("queued", "running", "pruned"):
                del self._busy[process]
                self._idle[process] = time.monotonic()
                self._sweep_later()
                return
        process.close()
        with self._lock:
            del self._busy[process]

    def _sweep_later(self) -> None:
        if self._idle and not self._sweeping:
            self._sweeping = True
            loop = shared_loop("timeouts")
            delay = next(iter(self._idle.values())) + IDLE_LIMIT - time.monotonic()
            loop.call_soon_threadsafe(loop.call_later, delay, loop.run_in_executor, None, self._sweep)

    def _sweep(self) -> None:
        self._close_idle(IDLE_LIMIT)
        with self._lock:
            self._sweeping = False
            self._sweep_later()

    def _close_idle(self, seconds: float) -> None:
        with self._lock:
            old = [process for process, since in self._idle.items() if time.monotonic() - since >= seconds]
            for process in old:
                del self._idle[process]
        for process in old:
            process.close()
