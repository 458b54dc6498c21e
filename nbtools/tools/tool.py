"""A decorated function: a Strands tool that can also be called, or started, by hand."""

from __future__ import annotations

import asyncio
import functools
import math
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing
from dataclasses import dataclass, replace
from typing import Any

from strands.types.events import ToolResultEvent
from strands.types.tools import AgentTool, ToolGenerator, ToolSpec, ToolUse

from ..events import Event, ToolChunk, ToolPartial
from ..host import current_host
from ..prompts.results import result_for
from ..prompts.wording import BACKGROUND_NOTE, acknowledgement
from ..tasks.executors.coroutines import start_coroutine
from ..tasks.executors.threads import Threads
from ..tasks.job import Job
from ..tasks.manager import AsyncToolManager, scheduler_of
from ..tasks.parameters import job_for
from ..tasks.relay import Relay
from ..tasks.run import Run
from ..tasks.scheduler import default_scheduler
from ..tasks.task import Task
from ..transcript.failures import describe
from ..updates import Part
from . import direct
from .adapters.choice import adapter_for
from .adapters.sub_agent_turn import NestedTurn
from .caller import Caller, PlainAgent, caller_in

# A turn waits for these, so they never queue behind background work.
_foreground = Threads(math.inf)


@dataclass(frozen=True)
class Options:
    """The decorator, and what it was given."""

    name: str | None
    background: bool
    manager: AsyncToolManager | None
    timeout: float | None
    approve: bool


class Tool(AgentTool):
    """What `@tool` and `@tool_async` give."""

    def __init__(self, source: Any, options: Options) -> None:
        super().__init__()
        self._source = source
        self._options = options
        self._adapter = adapter_for(source, options.name)
        self._name = self._adapter.name
        self._nbtools_function = self._adapter.function
        self._nbtools_timeout = options.timeout
        functools.update_wrapper(self, self._adapter.function, updated=())

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Run here, to the end, with no model, and return the result."""
        return direct.call_here(job_for(self._nbtools_function, args, kwargs)[0])

    def start(self, /, *args: Any, **kwargs: Any) -> Task:
        """Run in the background with no model. The task displays live, and wakes nobody."""
        job, arguments = job_for(self._nbtools_function, args, kwargs)
        run = Run(self._name, arguments, timeout=self._nbtools_timeout)
        current_host()  # From now on, what the tool prints goes to its card.
        manager = self._options.manager
        (scheduler_of(manager) if manager else default_scheduler).start(job, run, None)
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
        description = self._adapter.description + (
            f"\n\n{BACKGROUND_NOTE}" if self._options.background else ""
        )
        schema = {"json": self._adapter.input_schema}
        return {"name": self._name, "description": description, "inputSchema": schema}

    async def stream(
        self, tool_use: ToolUse, invocation_state: dict[str, Any], **kwargs: Any
    ) -> ToolGenerator:
        """Answer a model's call. Strands calls this."""
        agent: Caller | None = caller_in(invocation_state)
        caller = agent or PlainAgent()
        call = caller.call_for(tool_use)
        manager = self._options.manager or (caller.manager if self._options.background else None)
        # A later result would reach neither an agent with no manager anywhere, nor a sub-agent.
        in_background = (
            self._options.background and manager is not None and not isinstance(caller, NestedTurn)
        )
        try:
            job, arguments = self._adapter.job(tool_use, invocation_state, caller)
            if self._options.approve and (denial := await caller.approve(call)):
                call.end("cancelled", error=f"Not run. {denial}")
                raise PermissionError(f"The call was not run. {denial} Do not try it again unasked.")
            run = Run(self._name, arguments, call=call, timeout=self._nbtools_timeout)
            if in_background and manager:
                scheduler = scheduler_of(manager)
                scheduler.start(job, run, agent or scheduler.adopter)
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

    def __get__(self, instance: object, owner: type | None = None) -> Tool:
        """Bind to an instance, as the undecorated method would."""
        if instance is None or not hasattr(self._source, "__get__"):
            return self
        return Tool(self._source.__get__(instance, owner), self._options)

    def __reduce__(self) -> tuple[Any, ...]:
        """A tool that another tool calls travels to a worker process without its manager."""
        return Tool, (self._nbtools_function, replace(self._options, name=self._name, manager=None))

    def _with(self, new: Options) -> Tool:
        """The same work under another decorator, which keeps the options that it does not give."""
        old = self._options
        kept = (new.manager or old.manager, new.timeout or old.timeout, new.approve or old.approve)
        return Tool(self._source, Options(new.name or old.name, new.background, *kept))

    def __repr__(self) -> str:
        return f"<{'tool_async' if self._options.background else 'tool'} {self._name}>"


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
            scheduler_of(manager).start(job, run, None, background=False)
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
