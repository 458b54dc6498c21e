"""The run of one item of a batch."""

from __future__ import annotations

from ...events import Usage
from ...prompts.summary import call_text
from ...transcript.outcome import Outcome
from ...transcript.pause import Pause
from ..run import Cancelled, Run
from .inputs import Inputs
from .notices import Notices


class ItemRun(Run):
    """Its spending, its notices and its pauses are the batch's too. Any thread may use it."""

    #: What its batch keeps of it, once it has ended.
    outcome: Outcome | None = None

    def __init__(
        self, batch: Run, inputs: Inputs, notices: Notices, position: int, timeout: float | None = None
    ) -> None:
        self.own_arguments = own = inputs.arguments(position)
        super().__init__(inputs.name, own | inputs.fixed, timeout=timeout, task_id=f"{batch.id}_{position}")
        self.batch, self.position, self.ask = batch, position, batch.ask
        self.published_name, self._notices = batch.published_name, notices
        # The batch's card leaves out what Strands fills in.
        self.call.arguments = own | batch.call.arguments
        self.call.task_id = self.id
        self.call.set_cancel(self.cancel)

    def spend(self, usage: Usage) -> None:
        super().spend(usage)
        self.batch.call.limits = self.call.limits
        self.batch.spend(usage)

    def restart(self) -> None:
        super().restart()
        if self.replies and self.replies is not self.batch.replies:
            self.replies.restart()

    def ran_again(self) -> None:
        super().ran_again()
        self.batch.ran_again()

    def pause(self, reason: str, traceback: str = "") -> Pause:
        self.last_pause = self.batch.pause(reason, traceback)
        return self.last_pause

    def notify(self, text: str) -> None:
        if not self.call.settled:
            super().notify(text)
            self._notices.add(f"Item {self.id}, {call_text(self.call.name, self.own_arguments, 160)}: {text}")

    @property
    def has_more_than_outcome(self) -> bool:
        call = self.call
        return bool(call.bars or call.partial_count or call.has_log or call.nested)

    def restore(self, outcome: Outcome) -> None:
        """End as an earlier run of this item did."""
        self.outcome, status = outcome, self.call.status
        outcome.copy_to(self.call).status = status
        error = None if outcome.is_kept else outcome.exception or Cancelled(outcome.error)
        if self._end(outcome.status, outcome.value, error, outcome.traceback):
            self.call.ended = outcome.ended or self.call.ended
