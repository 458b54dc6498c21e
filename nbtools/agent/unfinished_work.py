"""Resuming the work of an earlier process: a batch's Resume, and what is still on a Dask cluster."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, cast

from ..store.call_reader import reader_of
from ..tasks.job import Job
from ..tasks.manager import AsyncToolManager, scheduler_of
from ..tasks.scheduler import Scheduler
from ..tools.run_search import check_hooks
from ..tools.tool import Tool, adapter_of, options_of
from ..transcript.failures import describe
from ..transcript.items import BATCH_CALLS

if TYPE_CHECKING:
    from strands import Agent

    from ..tasks.batches.batch_run import BatchRun
    from ..tasks.batches.plan import Plan
    from ..tasks.run import Run
    from ..tasks.searches.search_run import SearchRun
    from .task_reports import TaskReports
    from .turn import TurnState


class UnfinishedWork:
    """Any thread may use it."""

    def __init__(
        self,
        agent: Agent,
        manager: AsyncToolManager,
        reports: TaskReports,
        update_tools: Callable[[], object],
    ) -> None:
        """`update_tools` lets the magics' agent take up the tools that have been defined since."""
        self._agent, self._manager, self._reports, self._update_tools = agent, manager, reports, update_tools

    def offer_rerun(self, run: Run) -> bool:
        """Let a model's batch of an earlier process run again, with this agent's tool of that name.

        Returns whether the batch was cut short, and can now be resumed.
        """
        reader: Any = reader_of(call := run.call)
        if reader and reader.card["items"] is not None and call.called_as in BATCH_CALLS:
            batch = cast("BatchRun", run)
            batch.planner = partial(self._plan, call.name, call.ref, lambda: reader.plan)
            if call.called_as == "run_search":
                cast("SearchRun", batch).check = partial(self._check_hooks, batch)
            if reader.is_lost or reader.card["undone"]:
                call.offer(**batch.offer_rerun())
                return batch.is_cut_short
        return False

    def from_cluster(self, run: Run, origin: TurnState) -> bool:
        """Take up a task or a batch again, if a cluster of this agent's still has it."""
        call = run.call
        if not ((reader := reader_of(call)) and reader.is_lost):
            return False
        if (name := reader.card["lasting"]) not in self._on_clusters:
            return False
        scheduler, datasets = self._on_clusters[name]
        assert scheduler.published_work
        find_futures, reports = partial(scheduler.published_work.pick_up, run, datasets), self._reports
        if call.items:
            batch = cast("BatchRun", run)
            try:
                batch.planner()
            except Exception as error:
                call.note(f"It is still on the cluster, but cannot be picked up. {describe(error)}")
                return False
            reports.list_run(run)
            batch.rerun(picked_up=find_futures)
            return True
        run.reopen()
        run.restart()
        with suppress(ValueError):
            run.timeout = options_of(self._tool(call.name)).timeout
        reports.adopt(run, origin)
        if run.on_notify:
            run.on_notify = _skipping(reader.card.get("notices", 0), run.on_notify)
        try:
            find_futures()
            scheduler.start(Job(_gone), run, None)
        except Exception as error:
            run.fail(error, "")
        return True

    @cached_property
    def _on_clusters(self) -> dict[str, tuple[Scheduler, list[str]]]:
        tools = [tool for tool in self._agent.tool_registry.registry.values() if isinstance(tool, Tool)]
        managers = {self._manager, *(options_of(tool).manager for tool in tools)}
        return {
            name: (scheduler, datasets)
            for scheduler in map(scheduler_of, filter(None, managers))
            if scheduler.published_work
            for name, datasets in scheduler.published_work.datasets().items()
        }

    def _tool(self, name: str) -> Tool:
        if not isinstance(tool := self._agent.tool_registry.registry.get(name), Tool):
            raise ValueError(f"The agent has no tool {name}. Give it that tool first.")
        return tool

    def _check_hooks(self, search: BatchRun, arguments: dict[str, Any]) -> None:
        check_hooks(self._tool(search.call.name), search.given_fixed, {"agent": self._agent}, arguments)

    def _plan(self, name: str, ref: str, stored: Callable[[], dict[str, Any]]) -> Plan:
        from ..tasks.batches.plan import Plan

        self._update_tools()
        items, fixed, tool = stored()["items"], stored()["fixed"], self._tool(name)
        options, adapter = options_of(tool), adapter_of(tool)
        filled = adapter.filled({"toolUseId": ref, "name": name, "input": fixed}, {"agent": self._agent})
        scheduler = scheduler_of(options.manager or self._manager)
        inputs = adapter.inputs(items, fixed | filled)
        inputs.reach(len(items))
        if masked := inputs.masked_names():
            raise ValueError(
                f"The session keeps no secrets, so it lacks the value of {', '.join(masked)}. Start the "
                "batch again with it, or make it the parameter's default."
            )
        return Plan(inputs, scheduler, options.timeout)


def _skipping(count: int, notify: Callable[[str], None]) -> Callable[[str], None]:
    """The worker sends all of its updates again, with the notices that the model has had."""

    def skip_or_notify(text: str) -> None:
        nonlocal count
        if (count := count - 1) < 0:
            notify(text)

    return skip_or_notify


def _gone() -> None:
    raise ConnectionError("The Dask cluster no longer has this task.")
