"""The run of one item of a batch."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...events import Usage
from ...transcript.items import Outcome
from ...transcript.pause import Pause
from ..run import Cancelled, Run

if TYPE_CHECKING:
    from .batch_run import BatchRun


class ItemRun(Run):
    """Its spending, its notices and its pauses are the batch's too. Any thread may use it."""

    def __init__(self, batch: BatchRun, position: int) -> None:
        plan, own_arguments = batch.plan, batch.plan.inputs.arguments(position)
        arguments = own_arguments | plan.inputs.fixed
        super().__init__(plan.name, arguments, timeout=plan.timeout, task_id=f"{batch.id}_{position}")
        self.batch, self.position, self.ask = batch, position, batch.ask
        self.lasting_name = batch.lasting_name
        # The batch's card leaves out what Strands fills in.
        self.call.arguments = own_arguments | batch.call.arguments
        self.call.task_id = self.id
        self.call.actions = {"Cancel": self.cancel}

    def spend(self, usage: Usage) -> None:
        super().spend(usage)
        self.batch.spend(usage)

    def ran_again(self) -> None:
        super().ran_again()
        self.batch.ran_again()

    def pause(self, reason: str, traceback: str = "") -> Pause:
        self.last_pause = self.batch.pause(reason, traceback)
        return self.last_pause

    def notify(self, text: str) -> None:
        if not self.call.settled:
            super().notify(text)
            self.batch.notices.add(self, text)

    @property
    def has_more_than_outcome(self) -> bool:
        call = self.call
        return bool(call.bars or call.partial_count or call.log.version or call.nested)

    def outcome(self) -> Outcome:
        call = self.call
        return Outcome(
            call.status, call.value, call.metrics, call.elapsed, call.usage, call.table, call.error,
            call.traceback, self.error,
        )  # fmt: skip

    def restore(self, outcome: Outcome) -> None:
        """End as an earlier run of this item did."""
        call = self.call
        call.metrics, call.usage, call.table = outcome.metrics, outcome.usage, outcome.table
        error = None if outcome.status == "done" else outcome.exception or Cancelled(outcome.error)
        self._end(outcome.status, outcome.value, error, outcome.traceback)
        if outcome.elapsed and call.ended:
            call.started = call.ended - outcome.elapsed
