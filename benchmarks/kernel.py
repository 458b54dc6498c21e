"""A real kernel, with a stopwatch and a count of what it sends."""

import json
from dataclasses import dataclass
from tempfile import TemporaryDirectory

import kernels

_CLOCKS = "time.perf_counter(), time.process_time()"
_BOOKKEEPING = ("status", "execute_input", "execute_reply")


@dataclass(frozen=True)
class Measured:
    seconds: float
    #: Seconds of CPU, on all of the kernel's threads.
    cpu: float
    messages: list[dict]
    #: The HTML that the cell's outputs are left with.
    html: str

    @property
    def size(self) -> int:
        """Bytes of content, as JSON and buffers."""
        return sum(message["size"] for message in self.messages)

    @property
    def size_with_headers(self) -> int:
        headers = ((message["header"], message["parent_header"]) for message in self.messages)
        return self.size + sum(len(json.dumps(pair, default=str)) for pair in headers)


class Kernel(kernels.Kernel):
    def __init__(self) -> None:
        self._folder = TemporaryDirectory()
        self._heard: list[dict] = []
        super().__init__(self._folder.name)
        receive = self.client.get_iopub_msg

        def overhear(**options):
            self._heard.append(message := receive(**options))
            message["size"] = len(json.dumps(message["content"])) + sum(map(len, message["buffers"]))
            return message

        self.client.get_iopub_msg = overhear

    def __exit__(self, *error) -> None:
        super().__exit__(*error)
        self._folder.cleanup()

    def measure(self, code: str) -> Measured:
        """Time `code` inside the kernel, and collect all that any of its threads sends meanwhile."""
        self.run("import gc, time; gc.collect()")
        self._heard.clear()
        self.cells.clear()
        cell = self.run(f"_began = {_CLOCKS}\n{code}\n_ended = {_CLOCKS}")
        messages = [message for message in self._heard if message["msg_type"] not in _BOOKKEEPING]
        html = "".join(output["data"].get("text/html", "") for output in cell.outputs)
        seconds, cpu = (end - start for start, end in zip(*self.value("_began, _ended"), strict=True))
        return Measured(seconds, cpu, messages, html)

    def median(self, code: str, runs: int = 5) -> Measured:
        """The run that took the median time."""
        return sorted((self.measure(code) for _ in range(runs)), key=lambda run: run.seconds)[runs // 2]
