"""What happens in a turn or a task. Listeners receive these, and the transcript is folded from them.

`ref` is the model's tool-use id, or the task's id where no model made the call.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .agent.turn import Turn
    from .tasks.task import Task
    from .updates import Part

__all__ = [
    "Event",
    "Notice",
    "ReasoningDelta",
    "ReplyRestarted",
    "TaskFinished",
    "TextDelta",
    "ToolChunk",
    "ToolFinished",
    "ToolPartial",
    "ToolStarted",
    "TurnFinished",
    "TurnStarted",
    "Usage",
]


@dataclass(frozen=True, slots=True)
class TurnStarted:
    """A typed or a woken turn has begun."""

    turn: Turn


@dataclass(frozen=True, slots=True)
class TextDelta:
    """The next piece of the reply."""

    text: str


@dataclass(frozen=True, slots=True)
class ReasoningDelta:
    """The next piece of the model's reasoning."""

    text: str


@dataclass(frozen=True, slots=True)
class ReplyRestarted:
    """A model call broke off and is made again: the text since the last tool call is void."""


@dataclass(frozen=True, slots=True)
class Notice:
    """A line from nbtools to the user. The model never sees it."""

    text: str


@dataclass(frozen=True, slots=True)
class Usage:
    """Tokens, seconds and US dollars spent. `cost` is None where the model's price is unknown."""

    input_tokens: int = 0
    output_tokens: int = 0
    seconds: float = 0.0
    cost: float | None = None

    @property
    def tokens(self) -> int:
        """Input and output tokens together."""
        return self.input_tokens + self.output_tokens

    def __add__(self, other: Usage) -> Usage:
        costs = [cost for cost in (self.cost, other.cost) if cost is not None]
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.seconds + other.seconds,
            sum(costs) if costs else None,
        )


@dataclass(frozen=True, slots=True)
class ToolStarted:
    """The model has called a tool."""

    ref: str
    name: str
    arguments: dict[str, Any]


@dataclass(frozen=True, slots=True)
class ToolChunk:
    """One `send_chunk` call: parts to append to the call's log."""

    ref: str
    name: str
    parts: list[Part]


@dataclass(frozen=True, slots=True)
class ToolPartial:
    """One `send_partial` call or `yield`: the output so far, `Rows` or `Progress`."""

    ref: str
    name: str
    output: Any


@dataclass(frozen=True, slots=True)
class ToolFinished:
    """The model has the answer to its call. From a background tool, that is the acknowledgement."""

    ref: str
    name: str
    output: Any
    error: BaseException | None


@dataclass(frozen=True, slots=True)
class TaskFinished:
    """A background task is done, has failed or was cancelled."""

    task: Task


@dataclass(frozen=True, slots=True)
class TurnFinished:
    """A turn is done, has failed or was stopped."""

    turn: Turn


Event = (
    TurnStarted
    | TextDelta
    | ReasoningDelta
    | ReplyRestarted
    | Notice
    | Usage
    | ToolStarted
    | ToolChunk
    | ToolPartial
    | ToolFinished
    | TaskFinished
    | TurnFinished
)
