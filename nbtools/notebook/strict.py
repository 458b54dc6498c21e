"""`%%agent --strict`: what went wrong in the work that one prompt led to."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ..prompts.results import is_failure, result_value
from ..prompts.summary import clip
from ..tasks.run import Run, TimedOut
from ..transcript.approval import Approval
from ..transcript.call import Call
from ..transcript.turn import TurnRecord

_LISTED = 10


class WorkFailed(Exception):
    """Ends a strict cell, and with it a run under papermill or nbconvert."""


def check_strictly(turn: TurnRecord, runs: Iterable[Run]) -> None:
    timed_out = {run.call for run in list(runs) if isinstance(run.error, TimedOut)}
    if problems := [clip(line, 500) for line in dict.fromkeys(_problems(turn, timed_out))]:
        more = [f"And {len(problems) - _LISTED:,} more."] if len(problems) > _LISTED else []
        raise WorkFailed("\n".join([*problems[:_LISTED], *more]))


def _problems(first: TurnRecord, timed_out: set[Call]) -> Iterator[str]:
    turns = [first]
    for turn in turns:
        turns += [later for later in turn.follow_ups if later not in turns]
    segments = [segment for turn in turns for segment in turn.segments]
    calls = [segment for segment in segments if isinstance(segment, Call)]
    errors = {call: _error(call, timed_out) for call in calls}
    last_success = {call.name: call.number for call in calls if call.status == "done" and not errors[call]}
    for segment in segments:
        approval = segment.approval if isinstance(segment, Call) else segment
        if isinstance(approval, Approval) and not approval.is_open and (why := approval.denial.result()):
            yield f"{approval.name} was not run. {why}"
    for call, error in errors.items():
        # A model corrects its own slips, such as a wrong argument, by calling again.
        if error and (call.task_id or last_success.get(call.name, 0) < call.number):
            yield f"{call.name} failed. {error}"
        if call.nested:
            yield from _problems(call.nested, timed_out)
    yield from (turn.hold for turn in turns if turn.hold)


def _error(call: Call, timed_out: set[Call]) -> str:
    if call.status == "failed" or call in timed_out:
        return call.error
    if call.items and (failed := call.items.counts["failed"]):
        return f"{failed:,} of its items failed."
    return str(result_value(call.value)) or "It gave an error." if is_failure(call.value) else ""
