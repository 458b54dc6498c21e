"""How a turn comes to be, and what it opens with. The text agent and the voice agent share these."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..host import current_host
from ..transcript.turn import TurnRecord
from .turn import Turn

if TYPE_CHECKING:
    from strands.types.content import ContentBlock

    from ..transcript.conversation import Conversation
    from .inbox import News, Work
    from .pauses import Pauses
    from .variables import Variables

MAX_PROMPT = 2_000_000


def typed_turn(prompt: str, variables: Variables | None) -> Turn:
    """The turn for a prompt, with the variables that it mentions. Raises for a bad prompt."""
    if not isinstance(prompt, str):
        raise TypeError(f"A prompt is a str, not {type(prompt).__name__}. Attach a variable with @name.")
    if not prompt.strip():
        raise ValueError("The prompt is empty.")
    if len(prompt) > MAX_PROMPT:
        raise ValueError(f"The prompt has {len(prompt):,} characters; the limit is {MAX_PROMPT:,}.")
    record = TurnRecord(prompt)
    if variables:
        record.attachments = variables.attach(record, current_host().namespace)
    return Turn(record, request=prompt)


def stand_in() -> Turn:
    """The asker of work that no prompt asked for: a turn with no prompt and no reply."""
    record = TurnRecord(None)
    record.end("done")
    return Turn(record)


def turn_for(work: Work, holds: Pauses, conversation: Conversation) -> Turn:
    """The prompt's turn or a new woken one, listed as a follow-up of those who asked for the news."""
    turn = work.prompt.turn if work.prompt else _woken_turn(work.news, conversation)
    turn._record.answers = list(dict.fromkeys(item.call for item in work.news))
    askers = list(dict.fromkeys(item.asker for item in work.news if not item.quiet))
    latest = max(askers, key=lambda asker: _origin(asker._record).number, default=None)
    for asker in askers:
        asker._follow_ups.append(turn)
        asker._record.follow_with(turn._record, drawn_here=asker is latest and not work.prompt)
    holds.clear(pauses=work.prompt is not None)
    return turn


def content_of(work: Work) -> list[ContentBlock]:
    content: list[ContentBlock] = [{"text": item.envelope} for item in work.news if not item.in_history]
    if work.prompt:
        record = work.prompt.turn._record
        for attachment in record.attachments:
            content.append({"text": attachment.text})
            if attachment.png:
                content.append({"image": {"format": "png", "source": {"bytes": attachment.png}}})
        content.append({"text": record.prompt or ""})
    return content


def _woken_turn(news: list[News], conversation: Conversation) -> Turn:
    waking = [item for item in news if not item.quiet] or news
    turn = Turn(TurnRecord(None), max(item.depth for item in waking), waking[-1].asker._request)
    turn._value = next((item.call.value for item in reversed(news) if item.call.status == "done"), None)
    conversation.add(turn._record)
    return turn


def _origin(record: TurnRecord) -> TurnRecord:
    """The turn in whose cell this one is drawn."""
    while home := record.home:
        record = home
    return record
