"""Driving a VoiceAgent from a synchronous test."""

import asyncio
import threading
import time

from nbtools import tool_async

PATIENCE = 60


def run(work):
    return asyncio.run(asyncio.wait_for(work, PATIENCE))


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "It did not come."
        time.sleep(0.005)


def on_loop(voice, function=lambda: None):
    """Call a function on the engine's loop, after all that is already queued there."""

    async def call():
        await asyncio.sleep(0)  # The engine looks at what was posted one pass later.
        return function()

    return voice._driver.spawn(call()).result(PATIENCE)


def turns(voice):
    return voice._engine.conversation.turns


def transcript(voice):
    return [(turn.prompt, turn.text.strip(), turn.status) for turn in turns(voice)]


def gated_tool():
    """A background tool, and the event that lets it finish."""
    gate = threading.Event()

    @tool_async
    def count(word: str) -> str:
        """Count the letters of a word."""
        assert gate.wait(PATIENCE)
        return f"{word} has {len(word)} letters"

    return count, gate


def finish(voice, gate):
    """Let the tasks end, and return once the engine has had its chance to act on their results."""
    gate.set()
    until(lambda: not voice._engine.reports.pending)
    on_loop(voice)
