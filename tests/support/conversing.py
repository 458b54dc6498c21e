"""Props for tests of agents: work that ends on cue, and readers of the history."""

import asyncio
import threading
import time
from collections import defaultdict
from dataclasses import replace

from nbtools import tool_async
from nbtools.invocation.history import texts
from nbtools.prompts.envelopes import read_report
from nbtools.prompts.outcomes import split_remarks

PATIENCE = 60


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "The condition never held."
        time.sleep(0.002)


class Gates:
    """A background tool, `work(key)`, whose calls end when the test says so."""

    def __init__(self, **options):
        self._events = defaultdict(threading.Event)
        self._lock = threading.Lock()
        self._outcomes = {}

        def work(key: str):
            """Do some work."""
            assert self._event(key).wait(PATIENCE)
            if isinstance(self._outcomes[key], BaseException):
                raise self._outcomes[key]
            return self._outcomes[key]

        self.tool = tool_async(**options)(work)

    def finish(self, key, outcome=None):
        self._outcomes[key] = f"result of {key}" if outcome is None else outcome
        self._event(key).set()

    def _event(self, key):
        with self._lock:
            return self._events[key]


class Stall:
    """A model step that hangs until it is released."""

    def __init__(self, reply="late"):
        self.reached = threading.Event()
        self.release = threading.Event()
        self._reply = reply

    async def __call__(self, messages):
        self.reached.set()
        while not self.release.is_set():
            await asyncio.sleep(0.002)
        return self._reply


def reports(messages):
    """Without the traceback or the note that nbtools adds to an output."""
    found = filter(None, map(read_report, texts(messages)))
    return [replace(report, output=split_remarks(report.output)[0]) for report in found]


def outputs(messages):
    return [report.output for report in reports(messages)]


def prompts(messages):
    return [text for text in texts(messages) if not read_report(text)]


def tool_results(messages):
    return [
        block["toolResult"] for message in messages for block in message["content"] if "toolResult" in block
    ]


def told(messages):
    return [split_remarks(result["content"][0]["text"])[0] for result in tool_results(messages)]


def assert_acceptable(messages):
    """The strictest providers' rules: the sides alternate, nothing is empty, and each call is answered."""
    open_calls = []
    for index, message in enumerate(messages):
        assert message["role"] == ("user", "assistant")[index % 2], messages
        assert message["content"]
        assert sorted(result["toolUseId"] for result in tool_results([message])) == sorted(open_calls)
        open_calls = [block["toolUse"]["toolUseId"] for block in message["content"] if "toolUse" in block]
    assert not open_calls
