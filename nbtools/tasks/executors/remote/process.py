"""One worker process, as its parent sees it."""

from __future__ import annotations

import io
import os
import pickle
import signal
import subprocess
import sys
import threading
from codecs import getincrementaldecoder
from contextlib import suppress
from typing import Any

from ....context import Printed
from .messages import Ending, Raised, Returned
from .process_worker import FENCE, Order
from .receiver import Receiver, echo

#: Seconds that a stopped job has to run its `finally` blocks before its process is killed.
GRACE = 1.0

# Windows passes on no further pipe, so there a program's stdout joins its stderr.
_PIPED = ["stderr"] if sys.platform == "win32" else ["stdout", "stderr"]
_PROGRAM = f"import sys; sys.path[:] = sys.argv[3:]; from {Order.__module__} import main; main()"


class Process:
    """A fresh interpreter that does one job at a time. Any thread may stop or kill it.

    It is no member of a pool such as loky's, where one death fails every task, and whose resource
    trackers outlive the pool.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._write_lock = threading.RLock()
        self._receiver: Receiver | None = None
        self._fenced = {"stdout": threading.Event(), "stderr": threading.Event()}
        #: Set once the process has been killed and reaped.
        self.gone = threading.Event()
        lifeline, held = os.pipe()
        # The worker's own stdout carries its messages, so what its programs print needs another pipe.
        printed, printing = os.pipe()
        stdout = io.BufferedReader(io.FileIO(printed))
        self._lifeline = io.FileIO(held, "w")
        try:
            self._process: Any = subprocess.Popen(
                [sys.executable, "-c", _PROGRAM, str(lifeline), str(printing), *map(str, sys.path)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                pass_fds=[] if sys.platform == "win32" else [lifeline, printing],
                # In a group of its own: an interrupt spares it, and a kill takes its children too.
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )
        finally:
            os.close(lifeline)
            os.close(printing)
        for stream in (("stdout", stdout), ("stderr", self._process.stderr)):
            threading.Thread(
                target=self._echo, args=stream, name="nbtools-process-output", daemon=True
            ).start()

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def perform(self, pickled_job: bytes, receiver: Receiver) -> Ending:
        """Block until the job ends, playing its updates meanwhile. It raises if the process dies."""
        for fenced in self._fenced.values():
            fenced.clear()
        self._receiver = receiver
        try:
            self._order(Order(pickled_job))
            receiver.run.when_ended(lambda _: self._stop(receiver))
            while not isinstance(message := pickle.load(self._process.stdout), Returned | Raised):
                receiver.receive(message)
            return message
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            self.kill()
            raise ChildProcessError(f"The worker process {_exit_reason(self._process.returncode)}.") from None
        finally:
            for name in _PIPED:
                self._fenced[name].wait(GRACE)
            with self._write_lock:
                self._receiver = None

    def kill(self) -> None:
        """End the process and all that it has started."""
        with self._lock:
            if not self.gone.is_set():
                if sys.platform == "win32":
                    command = ["taskkill", "/F", "/T", "/PID", str(self._process.pid)]
                    subprocess.run(command, capture_output=True)
                else:
                    with suppress(ProcessLookupError, PermissionError):
                        os.killpg(self._process.pid, signal.SIGKILL)
                self._process.wait()
                self.gone.set()

    def close(self) -> None:
        """Kill it, and close its pipes. It must not be running a job."""
        self.kill()
        for pipe in (self._process.stdin, self._process.stdout, self._lifeline):
            with suppress(OSError):
                pipe.close()

    def _order(self, order: Order | None) -> None:
        with self._write_lock:
            pickle.dump(order, self._process.stdin, protocol=5)
            self._process.stdin.flush()

    def _stop(self, receiver: Receiver) -> None:
        """Stop the job of a run that has ended without it."""

        def stop() -> None:
            # Under the lock, so that neither step can reach the process's next job.
            with self._write_lock, suppress(OSError, ValueError):
                if self._receiver is receiver:
                    self._order(None)
            self.gone.wait(GRACE)
            with self._write_lock:
                if self._receiver is receiver:
                    self.kill()

        if self._receiver is receiver:
            threading.Thread(target=stop, name="nbtools-process-stop", daemon=True).start()

    def _echo(self, name: str, output: io.BufferedReader) -> None:
        """Pass on what C code and other programs write, which bypasses `sys.stdout`."""
        decoder = getincrementaldecoder("utf-8")("replace")
        with output:
            while data := output.read1():
                if text := decoder.decode(data.replace(FENCE, b"")):
                    receiver = self._receiver
                    (receiver.receive if receiver else echo)(Printed(name, text))
                if FENCE in data:
                    self._fenced[name].set()
        self._fenced[name].set()


def _exit_reason(code: int) -> str:
    if code >= 0:
        return f"died with exit code {code}"
    name = next((one.name for one in signal.Signals if one == -code), f"signal {-code}")
    return f"was killed by {name}" + (", which often means that memory ran out" if name == "SIGKILL" else "")
