"""How a turn comes to be: typed, woken by news, or as a placeholder for work that no prompt asked for."""

from __future__ import annotations

import textwrap

from ..invocation.limits import Limits
from ..transcript.turn import TurnRecord
from .inbox import Delivery, News
from .turn import TurnState

MAX_PROMPT = 2_000_000


def typed(prompt: str) -> TurnState:
    check_prompt(prompt)
    return TurnState(TurnRecord(prompt), request=prompt)


def check_prompt(prompt: str) -> None:
    if not isinstance(prompt, str):
        raise TypeError(f"A prompt is a str, not {type(prompt).__name__}. Attach a variable with @name.")
    if not prompt.strip():
        raise ValueError("The prompt is empty.")
    if len(prompt) > MAX_PROMPT:
        raise ValueError(f"The prompt has {len(prompt):,} characters; the limit is {MAX_PROMPT:,}.")


def placeholder() -> TurnState:
    """An empty turn that has ended, whose view shows notices, and tasks that no prompt asked for."""
    record = TurnRecord(None)
    record.end("done")
    return TurnState(record)


def answering(delivery: Delivery) -> TurnState:
    """The prompt's turn or a new woken one, listed as a follow-up of the turns whose tasks sent the news."""
    turn = delivery.prompt or _woken(delivery.news)
    turn.record.answers = list(dict.fromkeys(item.call for item in delivery.news))
    origins = list(dict.fromkeys(item.origin for item in delivery.news if not item.quiet))
    latest = max(origins, key=lambda origin: _outermost(origin.record).number, default=None)
    for origin in origins:
        origin.follow_ups.append(turn.turn)
        origin.record.follow_with(turn.record, drawn_here=origin is latest and not delivery.prompt)
    return turn


def draw_under(earlier: TurnState, prompt: TurnState) -> None:
    """A remark that came too late for its turn is a follow-up of it."""
    earlier.follow_ups.append(prompt.turn)
    earlier.record.follow_with(prompt.record, drawn_here=True)


def name_of(turn: TurnRecord) -> str:
    """As in `the follow-up on profile`."""
    if turn.prompt is not None:
        return f"the reply to “{textwrap.shorten(turn.prompt[:200], 50, placeholder='…')}”"
    return f"the follow-up on {turn.answers[0].name}" if turn.answers else "the turn before it"


def _woken(news: list[News]) -> TurnState:
    waking = [item for item in news if not item.quiet] or news
    turn = TurnState(TurnRecord(None), waking[-1].origin.request, max(item.depth for item in waking))
    turn.hold = next((item.origin.hold for item in waking if item.origin.hold), None)
    # It answers for each of these requests, so the limits of each hold.
    requests = [item.origin.limits for item in waking]
    budgets = tuple(dict.fromkeys(budget for limits in requests for budget in limits.budgets))
    turn.limits = Limits(budgets, max_chain=max(waking, key=lambda item: item.depth).origin.limits.max_chain)
    turn.value = next((item.call.value for item in reversed(news) if item.call.status == "done"), None)
    return turn


def _outermost(record: TurnRecord) -> TurnRecord:
    """The turn in whose cell this one is drawn."""
    while home := record.home:
        record = home
    return record
