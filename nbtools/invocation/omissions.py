"""What to leave out of a history that the provider keeps failing on.

Only messages after the model's last reply are suspected: that reply shows that it accepts all before it.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..models.history import answers_calls
from ..models.thinking import without_thinking
from ..prompts.memory import NO_REPLY, WITHHELD, is_summary
from .history import texts

if TYPE_CHECKING:
    from strands.types.content import Message, Messages

#: New contents, by the messages' places in the history.
Omission = dict[int, list[Any]]


def omissions(messages: Messages, *, last_reply: bool) -> list[Omission]:
    """The omissions to try, smallest first. None touches the last message, which is being answered.

    With `last_reply`, what the model itself wrote last is suspected too.
    """
    results: Omission = {}
    prompts: Omission = {}
    reply: Omission = {}
    for place in reversed(range(len(messages) - 1)):
        message = messages[place]
        if answers_calls(message):
            results[place] = [_blank(block) for block in message["content"] if "toolResult" in block]
        elif message["role"] == "user":
            if not any(map(is_summary, texts([message]))):
                prompts[place] = [{"text": WITHHELD}]
        elif _says_something(message):
            reply[place] = [_blank(block) for block in message["content"]]
            break
    candidates = [results, prompts, results | prompts]
    if last_reply:
        candidates.append(results | prompts | reply)
    found: list[Omission] = []
    for candidate in candidates:
        changes = {
            place: content for place, content in candidate.items() if content != messages[place]["content"]
        }
        if changes and changes not in found:
            found.append(changes)
    return found


def _says_something(reply: Message) -> bool:
    text = without_thinking("".join(block.get("text", "") for block in reply["content"])).strip()
    return text not in ("", NO_REPLY) or any("toolUse" in block for block in reply["content"])


def _blank(block: Any) -> Any:
    match block:
        case {"toolResult": result}:
            return {"toolResult": result | {"content": [{"text": WITHHELD}]}}
        case {"toolUse": use}:
            return {"toolUse": use | {"input": {}}}
        case {"text": _}:
            return {"text": WITHHELD}
    return block
