"""Keeping a conversation inside the model's context window.

Nothing changes while it fits. Then enough goes at once for many turns to follow, since each change costs the
provider's cache.
"""

from __future__ import annotations

import json
import math
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from typing import TYPE_CHECKING, Any

from ..models.errors import explain
from ..models.history import answers_calls
from ..prompts.memory import LEFT_OUT, is_envelope, is_summary, shortened, summary_envelope
from . import history

if TYPE_CHECKING:
    from strands import Agent
    from strands.types.content import Message, Messages

#: The share of the window at which room is made, and the share that is then aimed for.
COMPACT_AT, COMPACT_TO = 0.85, 0.5
#: Roughly how many characters make a token.
_TOKEN = 4
#: The characters that are left of a shortened result, and the fewest that are worth a summary.
_SHORT, _WORTH_A_SUMMARY = 300, 2000
_IMAGE = 1000 * _TOKEN

SHORTENED = "To fit the model's context window, older results were shortened in its memory."
SUMMARISED = "To fit the model's context window, the earlier conversation was summarised in its memory."
DROPPED = "To fit the model's context window, part of the earlier conversation was dropped from its memory."
CUT = "The model got only part of the newest result, since its context window holds no more."

Summarise = Callable[[str], Awaitable[str]]


class Memory:
    """It belongs to the loop that runs the agent's turns."""

    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        #: The tokens of the last request that was refused as too long.
        self._refused = 0
        #: A model, and a size that it has refused although it took a smaller request.
        self._learned: tuple[object, float] = (None, math.inf)

    @property
    def window(self) -> float:
        model, (tried, refused) = self._agent.model, self._learned
        return min(model.context_window_limit or math.inf, refused if tried is model else math.inf)

    def tokens(self, projected: int) -> int:
        """The next request's size. Strands builds on the provider's count, and some report none."""
        messages = self._agent.messages
        usage = next(
            (one.get("metadata", {}).get("usage") for one in reversed(messages) if one["role"] != "user"),
            None,
        )
        return _total(messages) // _TOKEN if usage and not usage.get("totalTokens") else projected

    def is_nearly_full(self, tokens: int) -> bool:
        return tokens > COMPACT_AT * self.window

    def confirm_window(self) -> None:
        """A shortened request was accepted, so the size that was refused counts as the window from now on."""
        self._learned = (self._agent.model, min(self.window, self._refused))

    async def make_room(self, tokens: int, summarise: Summarise, *, overflowed: bool) -> AsyncIterator[str]:
        """Shrink a request of that many tokens, and yield a sentence for each kind of change."""
        messages = self._agent.messages
        if overflowed:
            self._refused = tokens
        room = min(self.window, tokens) * _TOKEN
        newest = list(_results(messages[-1]))
        # A prompt is never cut. Several reports are not either, since they can be told one by one.
        cuttable = answers_calls(messages[-1]) or len(newest) == len(messages[-1]["content"]) == 1
        if not cuttable and _size(messages[-1]) > (0.75 if overflowed else 1) * room:
            return
        goal = _total(messages) - (tokens * _TOKEN - COMPACT_TO * room)

        excess, changed = _total(messages) - goal, False
        for message in messages[:-1]:
            if excess > 0 and (saved := _shorten(list(_results(message)), _SHORT)):
                excess, changed = excess - saved, True
        if changed:
            yield self._changed(SHORTENED)
        if excess > 0 and (end := _end_of_head(messages, excess)):
            summary = await self._summary(messages[:end], int(room * COMPACT_TO), summarise)
            messages[:end] = [_summary_message(messages, end, summary, int(room / 10))]
            changed = True
            yield self._changed(DROPPED if LEFT_OUT in summary else SUMMARISED)
        # The last reply, which no summary replaces, and the newest results are cut only as a last resort.
        for blocks, sentence in ((_long_replies(messages), DROPPED), (newest if cuttable else [], CUT)):
            over = _total(messages) - goal - (0 if overflowed else (COMPACT_AT - COMPACT_TO) * room)
            if blocks and over > 0 and not (overflowed and changed):
                share = (sum(len(block["text"]) for block in blocks) - over) / len(blocks)
                if _shorten(blocks, max(_SHORT, int(share))):
                    changed = True
                    yield self._changed(sentence)

    def _changed(self, sentence: str) -> str:
        # Strands would estimate the next request from what the provider counted in the last.
        for message in self._agent.messages:
            message.get("metadata", {}).pop("usage", None)
        return sentence

    async def _summary(self, messages: Messages, room: int, summarise: Summarise) -> str:
        """A summary that is carried through as many calls as the messages need."""
        text, summary = "\n".join(map(_transcript, messages)), ""
        while text:
            try:
                new = await summarise(
                    f"{summary_envelope(summary)}\n{text[:room]}" if summary else text[:room]
                )
            except Exception as error:
                if explain(error, self._agent.model).kind != "too_long" or room < _WORTH_A_SUMMARY:
                    raise
                room //= 2
                continue
            if new == LEFT_OUT:
                summary = summary if LEFT_OUT in summary else f"{summary}\n{new}".strip()
            else:
                summary = shortened(new, room // 3)
            text = text[room:]
        return summary


def _results(message: Message) -> Iterator[dict[str, Any]]:
    """The text blocks that came from tools and variables."""
    block: Any
    for block in message["content"] if message["role"] == "user" else ():
        if "toolResult" in block:
            yield from (part for part in block["toolResult"]["content"] if "text" in part)
        elif is_envelope(block.get("text", "")) and not is_summary(block["text"]):
            yield block


def _long_replies(messages: Messages) -> list[Any]:
    blocks = (block for message in messages if message["role"] == "assistant" for block in message["content"])
    return [block for block in blocks if len(block.get("text", "")) > _WORTH_A_SUMMARY]


def _shorten(blocks: list[dict[str, Any]], room: int) -> int:
    """Returns the characters saved."""
    saved = 0
    for block in blocks:
        saved += len(block["text"]) - len(short := shortened(block["text"], room))
        block["text"] = short
    return saved


def _end_of_head(messages: Messages, excess: float) -> int:
    """How many messages a summary should replace, or 0. A reply comes next, so no call loses its result."""
    end = size = before_end = 0
    for place, message in enumerate(messages):
        if message["role"] == "assistant" and before_end < excess + _WORTH_A_SUMMARY:
            end, before_end = place, size
        size += _size(message)
    return end if before_end >= _WORTH_A_SUMMARY else 0


def _summary_message(messages: Messages, end: int, summary: str, room: int) -> Message:
    """The summary, between the first prompt and the one that is still being answered."""
    typed = [text for text in history.texts(messages[:end]) if not is_envelope(text)]
    is_current = len(typed) > 1 and all(map(is_envelope, history.texts(messages[end:])))
    kept = [shortened(text, room) for text in (typed[:1] + typed[-1:] if is_current else typed[:1])]
    texts = [*kept[:1], summary_envelope(summary), *kept[1:]]
    return {"role": "user", "content": [{"text": text} for text in texts]}


def _transcript(message: Message) -> str:
    return f"{message['role']}: {' '.join(map(_text, message['content']))}"


def _text(block: Any) -> str:
    match block:
        case {"text": str(text)}:
            return text
        case {"json": value}:
            return json.dumps(value, ensure_ascii=False, default=str)
        case {"toolUse": {"name": name, "input": given}}:
            return f"[calls {name} with {_text({'json': given})}]"
        case {"toolResult": {"content": parts}}:
            return f"[the tool returns: {' '.join(map(_text, parts))}]"
    return ""


def _size(message: Message) -> int:
    images = sum(
        "image" in part
        for block in message["content"]
        for part in (block["toolResult"]["content"] if "toolResult" in block else [block])
    )
    return len(_transcript(message)) + images * _IMAGE


def _total(messages: Messages) -> int:
    return sum(map(_size, messages))
