"""Going on with the work of an earlier process: a batch's Resume, and what is still on a Dask cluster."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from ..store.stored_call import StoredCall
from ..tasks.job import Job
from ..tasks.manager import scheduler_of
from ..tasks.scheduler import Scheduler
from ..tools.tool import Tool, adapter_of, options_of
from ..transcript.failures import describe

if TYPE_CHECKING:
    from strands import Agent

    from ..store.stored_batch import StoredBatchRun
    from ..tasks.batches.plan import Plan
    from ..tasks.run import Run
    from .engine import Engine
    from .turn import TurnState


class UnfinishedWork:
    """Any thread may use it."""

    def __init__(self, engine: Engine, agent: Agent) -> None:
        self._engine, self._agent = engine, agent

    def offer_resume(self, run: StoredBatchRun) -> None:
        def resume() -> None:
            try:
                run.go_on(again=True)
            except Exception as error:
                run.call.note(f"It cannot be run again. {describe(error)}")

        call = run.call
        if call.called_as == "run_many":
            run.planner = partial(self._plan, call.name, call.ref)
            if call.is_stored and (call.is_lost or call.card["undone"]):
                call.offer(**{"Resume" if call.status == "cancelled" else "Retry": resume})

    def from_cluster(self, run: Run, asker: TurnState) -> bool:
        """Take up a task or a batch again, if a cluster of this agent's still has it."""
        call = run.call
        if not (isinstance(call, StoredCall) and call.is_stored and call.is_lost):
            return False
        if (name := call.card["lasting"]) not in self._on_clusters:
            return False
        scheduler, datasets = self._on_clusters[name]
        assert scheduler.lasting
        find_futures, reports = partial(scheduler.lasting.pick_up, run, datasets), self._engine.reports
        if call.items:
            batch: Any = run
            try:
                batch.bind()
            except Exception as error:
                call.note(f"It is still on the cluster, but cannot be picked up. {describe(error)}")
                return False
            reports.list_run(run)
            batch.go_on(again=False, first=find_futures)
            return True
        run.reopen()
        run.restart()
        with suppress(ValueError):
            run.timeout = options_of(self._tool(call.name)).timeout
        reports.adopt(run, asker)
        if run.on_notify:
            run.on_notify = _skipping(call.card.get("notices", 0), run.on_notify)
        try:
            find_futures()
            scheduler.start(Job(_gone), run, None)
        except Exception as error:
            run.fail(error, "")
        return True

    @cached_property
    def _on_clusters(self) -> dict[str, tuple[Scheduler, list[str]]]:
        tools = [tool for tool in self._agent.tool_registry.registry.values() if isinstance(tool, Tool)]
        managers = {self._engine.manager, *(options_of(tool).manager for tool in tools)}
        return {
            name: (scheduler, datasets)
            for scheduler in map(scheduler_of, filter(None, managers))
            if scheduler.lasting
            for name, datasets in scheduler.lasting.datasets().items()
        }

    def _tool(self, name: str) -> Tool:
        if not isinstance(tool := self._agent.tool_registry.registry.get(name), Tool):
            raise ValueError(f"The agent has no tool {name}. Give it that tool first.")
        return tool

    def _plan(self, name: str, ref: str, items: Any, fixed: dict[str, Any]) -> Plan:
        from ..tasks.batches.plan import Plan

        self._engine.before_prompt()  # The magics' agent takes up the tools that have been defined since.
        tool = self._tool(name)
        options, adapter = options_of(tool), adapter_of(tool)
        filled = adapter.filled({"toolUseId": ref, "name": name, "input": fixed}, {"agent": self._agent})
        scheduler = scheduler_of(options.manager or self._engine.manager)
        return Plan(name, adapter.inputs(items, fixed | filled), scheduler, options.timeout)


def _skipping(count: int, notify: Callable[[str], None]) -> Callable[[str], None]:
    """The worker sends all of its updates again, with the notices that the model has had."""

    def skip_or_notify(text: str) -> None:
        nonlocal count
        if (count := count - 1) < 0:
            notify(text)

    return skip_or_notify


def _gone() -> None:
    raise ConnectionError("The Dask cluster no longer has this task.")
