"""Python in a pseudo-terminal, with a screen to read."""

import os
import sys
import time

import pytest

pexpect = pytest.importorskip("pexpect")
pyte = pytest.importorskip("pyte")

CTRL_C, CTRL_D = "\x03", "\x04"


class _Screen(pyte.Screen):
    """Keeps the lines that scroll away, at a fraction of the cost of `pyte.HistoryScreen`."""

    def __init__(self, columns, rows):
        super().__init__(columns, rows)
        self.gone = []

    def row(self, y):
        return "".join(self.buffer[y][x].data for x in range(self.columns)).rstrip()

    def index(self):
        if self.cursor.y == self.lines - 1:
            self.gone.append(self.row(0))
        super().index()


class Terminal:
    def __init__(self, folder, *arguments, columns=100, rows=24, env=None):
        self.screen = _Screen(columns, rows)
        self.screen.write_process_input = lambda answer: self.child.send(answer)
        self.raw = b""
        self._stream = pyte.ByteStream(self.screen)
        environment = {**os.environ, "TERM": "xterm", "PYTHONUTF8": "1", **(env or {})}
        self.child = pexpect.spawn(
            sys.executable, list(arguments), cwd=folder, env=environment, dimensions=(rows, columns)
        )
        self.child.delaybeforesend = None

    @property
    def lines(self):
        """What has scrolled away and what is on the screen."""
        return self.screen.gone + [self.screen.row(y) for y in range(self.screen.lines)]

    @property
    def text(self):
        return "\n".join(self.lines).strip()

    @property
    def cursor_line(self):
        return self.screen.row(self.screen.cursor.y)

    def type(self, keys):
        self.child.send(keys)

    def until(self, wanted):
        """Read until the text is there, or the function holds."""
        holds = wanted if callable(wanted) else lambda: wanted in self.text
        deadline = time.monotonic() + 120
        while not holds():
            assert self._read() and time.monotonic() < deadline, f"Waited for {wanted!r} in:\n{self.text}"

    def finish(self):
        """The exit status."""
        deadline = time.monotonic() + 120
        while self._read():
            assert time.monotonic() < deadline, f"It has not left:\n{self.text}"
        return self.child.wait()

    def _read(self):
        try:
            data = self.child.read_nonblocking(65536, 0.2)
        except pexpect.TIMEOUT:
            return True
        except pexpect.EOF:
            return False
        self.raw += data
        self._stream.feed(data)
        return True

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.child.close(force=True)
