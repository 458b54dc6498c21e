"""A model that says what a test tells it to."""

from __future__ import annotations

import copy
import inspect
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, TypeAlias

from strands.types.content import Messages
from strands.types.tools import ToolSpec

from .keyless import KeylessModel, ModelCall, Reply

Step: TypeAlias = (
    "str | ModelCall | Sequence[Step] | BaseException | type[BaseException] "
    "| Callable[[Messages], Step | Awaitable[Step]]"
)


def call(name: str, /, **arguments: Any) -> ModelCall:
    """A step in which the model calls the tool `name`. The arguments must be JSON values."""
    return ModelCall(name, arguments)


class ScriptedModel(KeylessModel):
    """A Strands model that plays one step at each model call, with no key or network.

    A step is one of these:

    - a `str`: the reply, streamed word by word;
    - `call("name", **arguments)`: a tool call;
    - a list of strings and calls: one message that holds them all;
    - an exception: raised, as when a provider fails;
    - a function, plain or async, that takes the messages and returns a step.

    Args:
        *steps: The script. A lone list is the script itself: `ScriptedModel([a, b])` has two steps.
        then: The step for every call after the script has run out. Without it, such a call raises.

    Attributes:
        requests: A copy of the messages that each model call was given, oldest first.
    """

    def __init__(self, *steps: Step, then: Step | None = None) -> None:
        super().__init__("scripted")
        self._steps: deque[Step] = deque(
            steps[0] if len(steps) == 1 and isinstance(steps[0], list) else steps
        )
        self._length = len(self._steps)
        self._then = then
        self.requests: list[Messages] = []

    async def _reply(self, messages: Messages, tools: list[ToolSpec]) -> Reply:
        request = copy.deepcopy(messages)
        self.requests.append(request)
        step = self._steps.popleft() if self._steps else self._then
        if step is None:
            raise RuntimeError(
                f"ScriptedModel has run out: this is model call {len(self.requests)}, and its script covers "
                f"{self._length}. A tool's result and a finished task each lead to one more call. "
                "Add a step, or pass then='…' to answer all further calls."
            )
        return await _play(step, request)


async def _play(step: object, messages: Messages) -> Reply:
    if isinstance(step, str | ModelCall):
        return [step]
    if isinstance(step, list | tuple):
        return [part for item in step for part in await _play(item, messages)]
    if isinstance(step, BaseException) or (isinstance(step, type) and issubclass(step, BaseException)):
        raise step
    if callable(step):
        result = step(messages)
        return await _play(await result if inspect.isawaitable(result) else result, messages)
    raise TypeError(
        "A ScriptedModel step is a str, a call(…), a list of those, an exception or a function, "
        f"not {type(step).__name__}."
    )
