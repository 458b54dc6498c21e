"""Tasks and turns that go on after the output that showed them has been replaced."""

from __future__ import annotations

from collections.abc import Sequence

from .call import Call
from .turn import TurnRecord
from .watched import ENDED, Watched


def pending_in(record: TurnRecord | Call) -> list[TurnRecord | Call]:
    """The tasks that its view shows and that have yet to end; failing those, the turns."""
    if isinstance(record, Call):
        return [] if record.settled else [record]
    turns = list(record.thread())
    tasks = [
        call for turn in turns for call in list(turn.calls.values()) if call.task_id and not call.settled
    ]
    return [*tasks] or [turn for turn in turns if turn.status not in ENDED or (turn.owed and not turn.hold)]


class EarlierWork(Watched):
    """One line in the new output, with Show and Cancel. Any thread may use it."""

    def __init__(self, records: Sequence[TurnRecord | Call]) -> None:
        super().__init__()
        self.records = records
        #: What the line names: all that was pending when the output was replaced.
        self.named = [one for record in records for one in pending_in(record)]
        self._is_shown = False
        self.actions = {"Show": self._show, "Cancel": self._cancel}
        for record in records:
            record.watch(self.touch)

    @property
    def settled(self) -> bool:
        return all(record.settled for record in self.records)

    @property
    def is_shown(self) -> bool:
        """It opens by itself for a reply, a question or a failure, which the user would otherwise miss."""
        self._is_shown = self._is_shown or any(map(self._needs_showing, self.records))
        return self._is_shown

    def close(self) -> None:
        for record in self.records:
            record.unwatch(self.touch)

    def _needs_showing(self, record: TurnRecord | Call) -> bool:
        if isinstance(record, Call):
            asks = record.pause or (record.approval and record.approval.is_open)
            return bool(asks) or record.status == "failed"
        return any(
            turn.hold or turn.number > self.number or turn in self.named
            for turn in record.thread()
            if turn.status != "queued"
        ) or any(self._needs_showing(one) for one in self.named if isinstance(one, Call))

    def _show(self) -> None:
        self._is_shown = True
        self.touch()

    def _cancel(self) -> None:
        # Newest first, so that no task makes room for a queued one to start.
        for record in reversed(self.records):
            turns = list(record.thread()) if isinstance(record, TurnRecord) else []
            for one in [*turns, *reversed(pending_in(record))]:
                if end := one.cancel if isinstance(one, Call) else one.stop:
                    end()
