"""The images in a conversation: old ones leave it, and so do those that a model refuses."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from ..models.checked import unchecked
from ..models.limits import takes_images
from ..prompts.memory import IMAGE_LEFT_OUT

if TYPE_CHECKING:
    from strands import Agent
    from strands.models import Model
    from strands.types.content import Messages

#: Past the first number, the oldest go until the second is left, since each change costs the cache.
MOST, KEPT = 12, 6
REFUSED = "The model refused an image, so it got only the description."
NOT_TAKEN = "This model reads no images, so it got only the description."
TOO_MANY = f"The model was shown the last {MOST} images. Of the others it got only the descriptions."

#: For a model whose support is not listed anywhere: whether it took the first request that held an image.
_tried: WeakKeyDictionary[Model, bool] = WeakKeyDictionary()


def drop_excess(agent: Agent) -> str | None:
    """Before a model call. Returns what to tell the user, if the model misses one of the newest images."""
    count, newest = _count(agent.messages), _count(agent.messages[-1:])
    if count and _sees(unchecked(agent.model)) is False:
        _keep_last(0, agent.messages)
        return NOT_TAKEN if newest else None
    if count > MOST:
        _keep_last(min(max(KEPT, newest), MOST), agent.messages)
    return TOO_MANY if newest > MOST else None


def note_accepted(agent: Agent) -> None:
    if _count(agent.messages[-1:]):
        _tried[unchecked(agent.model)] = True


def withdraw(agent: Agent) -> bool:
    """After a refusal; False if there was no image. A model that is known to see is sent later ones."""
    if not _count(agent.messages):
        return False
    _tried.setdefault(unchecked(agent.model), False)
    _keep_last(0, agent.messages)
    return True


def _sees(model: Model) -> bool | None:
    listed = takes_images(model)
    return _tried.get(model) if listed is None else listed


def _contents(messages: Messages) -> Iterator[tuple[list[Any], bool]]:
    """Each list of blocks, and whether it is a tool's result."""
    for message in messages:
        yield message["content"], False
        for block in message["content"]:
            if "toolResult" in block:
                yield block["toolResult"].get("content") or [], True


def _count(messages: Messages) -> int:
    return sum("image" in block for blocks, _ in _contents(messages) for block in blocks)


def _keep_last(kept: int, messages: Messages) -> None:
    excess = _count(messages) - kept
    for blocks, is_result in _contents(messages):
        places = [place for place, block in enumerate(blocks) if "image" in block][:excess]
        excess -= len(places)
        for place in reversed(places):
            # Beside a prompt or a report, a text would read as the user's own words.
            blocks[place : place + 1] = [{"text": IMAGE_LEFT_OUT}] if is_result or len(blocks) == 1 else []
