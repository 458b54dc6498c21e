"""Real kernels for tests: the installed ipykernel, and ipykernel 6 laid over it."""

import json
import os
import queue
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import version
from pathlib import Path
from tempfile import mkdtemp

import zmq
from jupyter_client import KernelManager
from jupyter_client.kernelspec import KernelSpecManager

ROOT = Path(__file__).parents[2]
SUPPORT = Path(__file__).parent
INSTALLED = int(version("ipykernel").split(".")[0])
VERSIONS = sorted({INSTALLED, 6}, reverse=True)
PATIENCE = 90


@cache
def _ipykernel_6():
    """A folder with ipykernel 6 and the one dependency that 7 no longer has."""
    folder = ROOT / ".envs" / "ipykernel6"
    if not folder.exists():
        folder.parent.mkdir(exist_ok=True)
        draft = mkdtemp(dir=folder.parent)
        uv = shutil.which("uv", path=os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]))
        pip = [uv, "pip", "install", "-p", sys.executable] if uv else [sys.executable, "-m", "pip", "install"]
        subprocess.run(
            [*pip, "-q", "--no-deps", "--target", draft, "ipykernel==6.31.*", "nest-asyncio"], check=True
        )
        try:
            os.rename(draft, folder)
        except OSError:  # Another test process was first.
            shutil.rmtree(draft)
    return folder


def write_kernelspecs(data_dir):
    """Write the kernelspecs `ipykernel7` and `ipykernel6` under a Jupyter data directory."""
    for major in VERSIONS:
        path = [str(ROOT), str(SUPPORT), *([] if major == INSTALLED else [str(_ipykernel_6())])]
        spec = {
            "argv": [
                sys.executable,
                "-Xfrozen_modules=off",
                "-m",
                "ipykernel_launcher",
                "-f",
                "{connection_file}",
            ],
            "display_name": f"ipykernel {major}",
            "language": "python",
            "env": {"PYTHONPATH": os.pathsep.join(path), "IPYTHONDIR": str(Path(data_dir) / "ipython")},
        }
        folder = Path(data_dir) / "kernels" / f"ipykernel{major}"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "kernel.json").write_text(json.dumps(spec))


@dataclass
class Cell:
    """One execute request, and all that came back for it."""

    id: str
    reply: dict | None = None
    idle: bool = False
    messages: list = field(default_factory=list)
    questions: list = field(default_factory=list)
    #: Its rich outputs, with later updates applied.
    outputs: list = field(default_factory=list)

    @property
    def printed(self):
        return "".join(m["content"]["text"] for m in self.messages if m["msg_type"] == "stream")

    @property
    def shown(self):
        return "\n".join(output["data"].get("text/plain", "") for output in self.outputs)

    @property
    def error(self):
        failed = self.reply["status"] == "error"
        return f"{self.reply['ename']}: {self.reply['evalue']}" if failed else None


class Kernel:
    """A kernel in `folder`, driven as a front end without widgets would drive it."""

    def __init__(self, folder, major=INSTALLED):
        write_kernelspecs(folder)
        specs = KernelSpecManager(kernel_dirs=[str(Path(folder) / "kernels")])
        self.manager = KernelManager(
            kernel_name=f"ipykernel{major}", kernel_spec_manager=specs, ip="127.0.0.1"
        )
        self.manager.start_kernel(cwd=str(folder))
        self.client = self.manager.blocking_client()
        # Past 1,000 unread messages ZeroMQ would drop some, perhaps the one that ends a cell.
        self.client.context.setsockopt(zmq.RCVHWM, 0)
        self.client.start_channels()
        self.client.wait_for_ready(PATIENCE)
        self.cells = {}
        self._answers = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.client.stop_channels()
        if self.manager.has_kernel:
            self.manager.shutdown_kernel(now=True)

    def queue(self, code, answers=None, *, cell_id=None):
        """Send a cell without waiting. With `answers`, the front end has stdin and gives them in turn."""
        self._answers += answers or []
        content = {"code": code, "silent": False, "allow_stdin": answers is not None, "stop_on_error": False}
        about = {"cellId": cell_id} if cell_id else {}
        self.client.shell_channel.send(
            request := self.client.session.msg("execute_request", content, metadata=about)
        )
        cell = Cell(request["header"]["msg_id"])
        self.cells[cell.id] = cell
        return cell

    def finish(self, cell):
        self.until(lambda: cell.reply and cell.idle)
        return cell

    def run(self, code, answers=None, *, cell_id=None):
        cell = self.finish(self.queue(code, answers, cell_id=cell_id))
        assert cell.reply["status"] == "ok", "\n".join(cell.reply.get("traceback", [str(cell.reply)]))
        return cell

    def fail(self, code):
        cell = self.finish(self.queue(code))
        assert cell.error
        return cell

    def value(self, expression):
        return json.loads(self.run(f"print(__import__('json').dumps(({expression})))").printed)

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < deadline, "The kernel did not get there in time."
            assert self.manager.is_alive(), "The kernel died."
            self._receive()

    def _receive(self):
        for channel, timeout in (("iopub", 0.01), ("shell", 0), ("stdin", 0)):
            try:
                message = getattr(self.client, f"get_{channel}_msg")(timeout=timeout)
            except queue.Empty:
                continue
            cell = self.cells.get(message["parent_header"].get("msg_id"), Cell(""))
            content = message["content"]
            cell.messages.append(message)
            match message["msg_type"]:
                case "execute_reply":
                    cell.reply = content
                case "status":
                    cell.idle = content["execution_state"] == "idle"
                case "input_request":
                    cell.questions.append(content["prompt"])
                    if self._answers:
                        self.client.input(self._answers.pop(0))
                case "display_data" | "execute_result":
                    cell.outputs.append(content)
                case "update_display_data":
                    for other in self.cells.values():
                        for output in other.outputs:
                            if output.get("transient") == content["transient"]:
                                output.update(content)
