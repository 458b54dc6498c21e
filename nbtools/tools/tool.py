"""A decorated function: a Strands tool that can also be called, or started, by hand."""

from __future__ import annotations

import asyncio
import functools
import math
import os
from collections.abc import AsyncGenerator, Iterable, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack, aclosing
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal
from weakref import WeakKeyDictionary

from strands import ToolContext
from strands.interrupt import InterruptException
from strands.types.events import ToolResultEvent
from strands.types.tools import AgentTool, ToolGenerator, ToolResult, ToolSpec, ToolUse

from ..events import Event, ToolChunk, ToolPartial
from ..host import current_host
from ..prompts.outcomes import tell_outcome
from ..prompts.results import is_failure, result_for, tool_result
from ..prompts.wording import BACKGROUND_NOTE, acknowledgement
from ..tasks.batches.batch import Batch
from ..tasks.executors.coroutines import start_coroutine
from ..tasks.executors.threads import Threads
from ..tasks.job import Job
from ..tasks.manager import AsyncToolManager, HasWork, scheduler_of
from ..tasks.parameters import job_for
from ..tasks.relay import Relay
from ..tasks.run import Run
from ..tasks.scheduler import Scheduler
from ..tasks.task import Task
from ..transcript.call import Call
from ..transcript.failures import describe
from ..updates import Part
from . import direct
from .adapters.choice import adapter_for
from .adapters.function import Adapter
from .adapters.sub_agent_turn import NestedTurn, current_nested
from .caller import Caller, PlainAgent, caller_in
from .held_variables import wait_for_names

if TYPE_CHECKING:
    import optuna

    from ..tasks.searches.search import Search

# A turn waits for these, so they never queue behind background work.
_foreground = Threads(math.inf)
# Strands starts the calls of one message together, in order, and this lock admits them in that order.
_namespace_locks: WeakKeyDictionary[Caller, asyncio.Lock] = WeakKeyDictionary()


@dataclass(frozen=True)
class Options:
    """The decorator, and what it was given."""

    name: str | None
    background: bool
    manager: AsyncToolManager | None
    timeout: float | None
    approve: bool
    description: str | None = None
    #: The parameter that takes Strands' `ToolContext`.
    context: str | None = None


class Tool(AgentTool, HasWork):
    """What `@tool` and `@tool_async` give."""

    def __init__(self, source: Any, options: Options) -> None:
        super().__init__()
        self._source = source
        self._options = options
        self._adapter = adapter_for(source, options.name, options.context)
        self._name = self._adapter.name
        self._function, self._timeout = self._adapter.function, options.timeout
        functools.update_wrapper(self, self._function, updated=())
        if isinstance(source, Adapter):
            self.__name__ = self._name

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Run here, to the end, with no model, and return the result."""
        return direct.call_here(job_for(self._function, args, kwargs)[0])

    def start(self, /, *args: Any, **kwargs: Any) -> Task:
        """Run in the background with no model. The task displays live, and wakes nobody."""
        job, arguments = job_for(self._function, args, kwargs)
        run = Run(self._name, arguments, timeout=self._timeout)
        current_host()  # From now on, what the tool prints goes to its card.
        scheduler_of(self._options.manager).start(job, run, None)
        return run.task

    def map(
        self,
        items: Any,
        /,
        *,
        fixed: Mapping[str, Any] | None = None,
        concurrency: int | None = None,
        retries: int = 0,
        checkpoint: str | os.PathLike[str] | None = None,
        reuse: Literal["same", "any"] = "same",
    ) -> Batch:
        """Run once for each item, in the background, with no model. The batch displays as one live card.

        Args:
            items: A frame, whose columns that name a parameter are passed; or an iterable, read as it is
                needed, of dicts of arguments or of values for the first parameter.
            fixed: Arguments for every call.
            concurrency: How many items run at once; by default the manager's `max_workers`.
            retries: Further attempts for an item that raises an `Exception`.
            checkpoint: A folder in which finished items are kept, so that they are not run again.
            reuse: `"same"` takes a result from the checkpoint only if all that made it is unchanged. `"any"`
                takes the newest one for the same arguments, whatever code and variables made it.
        """
        from ..tasks.batches.batch_run import BatchRun
        from ..tasks.batches.plan import Plan

        _check_reuse(reuse)
        scheduler = scheduler_of(self._options.manager)
        inputs = self._adapter.inputs(items, fixed)
        current_host()
        run = BatchRun.for_plan(Plan(inputs, scheduler, self._timeout, concurrency, retries))
        if checkpoint is not None:
            from ..store.reuse.folder import Folder

            run.checkpoint = Folder(checkpoint, reuse)
        run.start(None)
        return run.task

    def search(
        self,
        space: Mapping[str, Any],
        /,
        *,
        minimize: str | None = None,
        maximize: str | None = None,
        trials: int | None = None,
        seconds: float | None = None,
        fixed: Mapping[str, Any] | None = None,
        concurrency: int | None = None,
        prune: bool = True,
        study: optuna.Study | None = None,
        checkpoint: str | os.PathLike[str] | None = None,
        reuse: Literal["same", "any"] = "same",
    ) -> Search:
        """Look for the best arguments, in the background, with Optuna. The search displays as one live card.

        Args:
            space: For each parameter, a list of choices, a `range` of integers, `(low, high)` or
                `(low, high, "log")` for floats, or an Optuna distribution.
            minimize: The goal: a metric, a field of the result, or `"result"`.
            maximize: The same, where higher is better.
            trials: How many trials in all, with those that the checkpoint holds.
            seconds: No trial starts after this long.
            fixed: Arguments for every call.
            concurrency: How many trials run at once; by default the manager's `max_workers`.
            prune: Whether to stop a trial whose `Metrics` for the goal fall behind the others'.
            study: Your own Optuna study, with its sampler, pruner and storage.
            checkpoint: A folder that keeps the trials and the changes of course, to go on from there.
            reuse: As for `map`.
        """
        from ..tasks.batches.plan import Plan
        from ..tasks.searches.search_run import SearchRun
        from ..tasks.searches.spaces import search_state_for

        _check_reuse(reuse)
        inputs = self._adapter.inputs([], fixed)
        search = search_state_for(inputs, space, minimize, maximize, trials, seconds, prune)
        current_host()
        plan = Plan(inputs, scheduler_of(self._options.manager), self._timeout, concurrency)
        run = SearchRun.for_search_state(plan, search, study)
        run.needs_approval = self._options.approve
        if checkpoint is not None:
            from ..store.reuse.searches import SearchFolder

            run.checkpoint = SearchFolder(checkpoint, reuse)
        run.start(None)
        return run.task

    def chunks(self, /, *args: Any, **kwargs: Any) -> Iterator[Part]:
        """Run with no model, and iterate over the parts that it sends with `send_chunk`."""
        return direct.chunks(job_for(self._function, args, kwargs)[0])

    @property
    def tool_name(self) -> str:
        return self._name

    @property
    def tool_type(self) -> str:
        return "function"

    @functools.cached_property
    def tool_spec(self) -> ToolSpec:
        description = self._options.description or self._adapter.description
        if self._options.background:
            description += f"\n\n{BACKGROUND_NOTE}"
        schema = {"json": self._adapter.input_schema}
        return {"name": self._name, "description": description, "inputSchema": schema}

    async def stream(
        self, tool_use: ToolUse, invocation_state: dict[str, Any], **kwargs: Any
    ) -> ToolGenerator:
        """Answer a model's call. Strands calls this."""
        agent: Caller | None = caller_in(invocation_state)
        caller = agent or PlainAgent()
        call, adapter = caller.call_for(tool_use), self._adapter
        error: BaseException | None = None
        try:
            async with AsyncExitStack() as held:
                if adapter.in_namespace:
                    await held.enter_async_context(_namespace_locks.setdefault(caller, asyncio.Lock()))
                await wait_for_names(_variables_in(tool_use, caller, adapter), call, self._function)
                job, arguments = adapter.job(tool_use, invocation_state, caller)
                adapter.prepare(call, arguments)
                asker = agent or current_nested.get() or caller
                if self._options.approve and (denial := await adapter.approve(call, arguments, asker)):
                    call.end("cancelled", error=f"Not run. {denial}")
                    raise PermissionError(f"The call was not run. {denial} Do not try it again unasked.")
                run = Run(self._name, arguments, call=call, timeout=self._timeout)
                values = (*job.positional, *job.arguments.values())
                connect(run, values, asker, kwargs.get("_tool_context"), own_signal=agent is not None)
                if scheduler := self._background_scheduler(arguments, caller):
                    scheduler.start(job, run, agent or scheduler.adopter)
                    result = result_for(tool_use, acknowledgement(run.id), caller.result_budget)
                else:
                    caller.adopt(run)
                    async with aclosing(_updates(job, run, self._manager(caller))) as updates:
                        async for event in updates:
                            caller.emit(event)
                            match event:
                                case ToolChunk(parts=update) | ToolPartial(output=update):
                                    yield update
                    if isinstance(error := run.error, InterruptException):
                        call.end("cancelled", error="It stopped to ask, and runs again with the answer.")
                        raise error
                    result = await asyncio.to_thread(_result, tool_use, run, caller)
        except InterruptException:
            raise
        except Exception as failure:
            error = failure
            result = result_for(tool_use, describe(failure), caller.result_budget, failed=True)
        yield ToolResultEvent(result, error if isinstance(error, Exception) else None)

    def _manager(self, caller: Caller) -> AsyncToolManager | None:
        if self._adapter.in_namespace:  # The agent's manager may send its work to other processes.
            return self._options.manager
        return self._options.manager or (caller.manager if self._options.background else None)

    def _background_scheduler(self, arguments: dict[str, Any], caller: Caller) -> Scheduler | None:
        """None for a foreground call. A sub-agent, or a plain agent with no manager, cannot be woken."""
        asked = self._options.background or self._adapter.asks_for_background(arguments)
        if not asked or isinstance(caller, NestedTurn):
            return None
        manager = self._manager(caller)
        return scheduler_of(manager) if manager or caller.manager else None

    def __get__(self, instance: object, owner: type | None = None) -> Tool:
        """Bind to an instance, as the undecorated method would."""
        if instance is None or not hasattr(self._source, "__get__"):
            return self
        return Tool(self._source.__get__(instance, owner), self._options)

    def __reduce__(self) -> tuple[Any, ...]:
        """A tool that another tool calls travels to a worker process without its manager."""
        return Tool, (self._function, replace(self._options, name=self._name, manager=None))

    def _nbtools_contents_(self) -> object:
        """What a checkpoint compares."""
        return self._function

    def _with(self, new: Options) -> Tool:
        """The same work under another decorator, which keeps the options that it does not give."""
        old = self._options
        kept = (new.manager or old.manager, new.timeout or old.timeout, new.approve or old.approve)
        words = (new.description or old.description, new.context or old.context)
        return Tool(self._source, Options(new.name or old.name, new.background, *kept, *words))

    def __repr__(self) -> str:
        return f"<{'tool_async' if self._options.background else 'tool'} {self._name}>"


def _check_reuse(reuse: object) -> None:
    if reuse not in ("same", "any"):
        raise ValueError(f'reuse is "same" or "any", not {reuse!r}.')


def options_of(tool: Tool) -> Options:
    return tool._options


def adapter_of(tool: Tool) -> Adapter:
    return tool._adapter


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


def _variables_in(tool_use: ToolUse, caller: Caller, adapter: Adapter) -> Iterator[str]:
    """The arguments that may be the names of variables. Code waits by itself, for the names in it."""
    for value in tool_use["input"].values() if isinstance(tool_use["input"], dict) else ():
        name = value.strip().removeprefix("@") if isinstance(value, str) else ""
        if name.isidentifier() and (adapter.in_namespace or name in caller.workspace.names):
            yield name


def _result(tool_use: ToolUse, run: Run, caller: Caller) -> ToolResult:
    # Only an agent of nbtools' own has the tools that take a task's id.
    task_id = None if isinstance(caller, PlainAgent) else run.id
    told = tell_outcome(run.call, caller.result_budget, task_id, see_figures=caller.workspace.see_figures)
    text = told.text or ("None" if run.call.value is None else "")
    return tool_result(tool_use, text, told.media, failed=run.error is not None or is_failure(run.call.value))


def connect(
    run: Run, values: Iterable[object], asker: Caller, given: ToolContext | None, *, own_signal: bool
) -> None:
    """Tie a run, and any `ToolContext` among its arguments, to the agent that made the call.

    Under an nbtools agent the context signals the cancel of its run, which may outlast the turn.
    """
    loop, outer = asyncio.get_running_loop(), run.call

    async def ask(call: Call, reason: str, within: Sequence[Call]) -> str | None:
        """Ask on the caller's own loop, for a sub-agent that runs on another."""
        asking = asker.approve(call, reason, [outer, *within])
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(asking, loop))

    run.ask = ask
    for context in values:
        if isinstance(context, ToolContext):
            if given:
                context.invocation_context = given.invocation_context
            if own_signal or not given:
                run.on_cancel(context.cancel_signal.set)
            else:
                context.cancel_signal = given.cancel_signal
