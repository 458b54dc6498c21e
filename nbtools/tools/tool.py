"""A decorated function: a Strands tool that can also be called, or started, by hand."""

from __future__ import annotations

import asyncio
import copy
import functools
import math
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import aclosing
from typing import Any

from strands.types.events import ToolResultEvent
from strands.types.tools import AgentTool, ToolGenerator, ToolSpec, ToolUse

from ..events import Event, ToolChunk, ToolPartial
from ..host import current_host
from ..tasks.coroutines import start_coroutine
from ..tasks.manager import AsyncToolManager, default_manager
from ..tasks.relay import Relay
from ..tasks.run import Run
from ..tasks.task import Task
from ..tasks.threads import Threads
from ..transcript.failures import describe
from . import direct
from .caller import Caller, PlainAgent, caller_in
from .job import Job
from .parameters import job_for
from .results import result_for
from .schema import Schema
from .updates import Part
from .wording import BACKGROUND_NOTE, acknowledgement

# A turn waits for these, so they never queue behind background work.
_foreground = Threads(math.inf)


class Tool(AgentTool):
    """What `@tool` and `@tool_async` give."""

    def __init__(
        self,
        function: Callable[..., Any],
        *,
        name: str,
        background: bool,
        manager: AsyncToolManager | None,
        timeout: float | None,
        approve: bool,
    ) -> None:
        super().__init__()
        functools.update_wrapper(self, function, updated=())
        self._nbtools_function = function
        self._nbtools_timeout = timeout
        self._name = name
        self._background = background
        self._manager = manager
        self._approve = approve

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Run here, to the end, with no model, and return the result."""
        return direct.call_here(job_for(self._nbtools_function, args, kwargs)[0])

    def start(self, /, *args: Any, **kwargs: Any) -> Task:
        """Run in the background with no model. The task displays live, and wakes nobody."""
        job, arguments = job_for(self._nbtools_function, args, kwargs)
        run = Run(self._name, arguments, timeout=self._nbtools_timeout)
        current_host()  # From now on, what the tool prints goes to its card.
        (self._manager or default_manager)._start(job, run, None)
        return run.task

    def chunks(self, /, *args: Any, **kwargs: Any) -> Iterator[Part]:
        """Run with no model, and iterate over the parts that it sends with `send_chunk`."""
        return direct.chunks(job_for(self._nbtools_function, args, kwargs)[0])

    @property
    def tool_name(self) -> str:
        return self._name

    @property
    def tool_type(self) -> str:
        return "function"

    @functools.cached_property
    def tool_spec(self) -> ToolSpec:
        description = self._schema.description + (f"\n\n{BACKGROUND_NOTE}" if self._background else "")
        return {"name": self._name, "description": description, "inputSchema": {"json": self._schema.json}}

    @functools.cached_property
    def _schema(self) -> Schema:
        """Made when an agent first asks, so a tool that is only started by hand may take any types."""
        return Schema(self._nbtools_function, self._name)

    async def stream(
        self, tool_use: ToolUse, invocation_state: dict[str, Any], **kwargs: Any
    ) -> ToolGenerator:
        """Answer a model's call. Strands calls this."""
        agent: Caller | None = caller_in(invocation_state)
        caller = agent or PlainAgent()
        call = caller.call_for(tool_use)
        manager = self._manager or (caller.manager if self._background else None)
        # With no manager anywhere nobody could deliver a later result, so the call waits for it.
        in_background = self._background and manager is not None
        try:
            job, arguments = self._job(tool_use["input"], caller)
            if self._approve and (denial := await caller.approve(call)):
                call.end("cancelled", error=f"Not run. {denial}")
                raise PermissionError(f"The call was not run. {denial} Do not try it again unasked.")
            run = Run(self._name, arguments, call=call, timeout=self._nbtools_timeout)
            if in_background and manager:
                manager._start(job, run, agent.adopt if agent else manager._adopt)
                result = result_for(tool_use, acknowledgement(run.id), caller.result_budget)
            else:
                caller.adopt(run)
                async with aclosing(_updates(job, run, manager)) as updates:
                    async for event in updates:
                        caller.heard(event)
                        match event:
                            case ToolChunk(parts=update) | ToolPartial(output=update):
                                yield update
                if run.error is not None:
                    yield _failure(tool_use, run.error, caller)
                    return
                result = await asyncio.to_thread(
                    result_for, tool_use, call.value, caller.result_budget, run.id if agent else None
                )
        except Exception as error:
            yield _failure(tool_use, error, caller)
        else:
            yield ToolResultEvent(result)

    def _job(self, given: Any, caller: Caller) -> tuple[Job, dict[str, Any]]:
        # The input belongs to the history, which a tool that changes its arguments must not rewrite.
        arguments = self._schema.arguments(copy.deepcopy(given), caller.resolve)
        return job_for(self._nbtools_function, (), arguments)

    def __get__(self, instance: object, owner: type | None = None) -> Tool:
        """Bind to an instance, as the undecorated method would."""
        if instance is None or not hasattr(self._nbtools_function, "__get__"):
            return self
        return self._remake(self._manager)(self._nbtools_function.__get__(instance, owner))

    def __reduce__(self) -> tuple[Any, ...]:
        """A tool that another tool calls travels to a worker process without its manager."""
        return self._remake(None), (self._nbtools_function,)

    def _remake(self, manager: AsyncToolManager | None) -> Callable[[Callable[..., Any]], Tool]:
        return functools.partial(
            Tool,
            name=self._name,
            background=self._background,
            manager=manager,
            timeout=self._nbtools_timeout,
            approve=self._approve,
        )

    def __repr__(self) -> str:
        return f"<{'tool_async' if self._background else 'tool'} {self._name}>"


async def _updates(job: Job, run: Run, manager: AsyncToolManager | None) -> AsyncGenerator[Event, None]:
    """Start a foreground call, and give its updates until it ends. Leaving early cancels it."""
    loop = asyncio.get_running_loop()
    news = asyncio.Event()

    def wake(_: object = None) -> None:
        if not loop.is_closed():
            loop.call_soon_threadsafe(news.set)

    relay = Relay(wake)
    run.listener = relay.put
    run.finished.add_done_callback(wake)
    try:
        if manager:
            manager._start(job, run, None, listed=False)
        elif job.is_async:
            start_coroutine(job, run, loop)
        else:
            _foreground.start(job, run)
        ended = False
        while not ended:
            await news.wait()
            news.clear()
            ended = run.finished.done()
            for event in relay.take():
                yield event
    except Exception as error:
        run.fail(error)
    finally:
        run.cancel()


def _failure(tool_use: ToolUse, error: BaseException, caller: Caller) -> ToolResultEvent:
    result = result_for(tool_use, describe(error), caller.result_budget)
    return ToolResultEvent({**result, "status": "error"}, error if isinstance(error, Exception) else None)
