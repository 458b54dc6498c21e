"""`max_tokens` and `max_cost`."""

from __future__ import annotations

from ..events import Usage
from ..transcript.conversation import Conversation
from .settings import Settings


class Budget:
    """Any thread may use it."""

    def __init__(self, settings: Settings, conversation: Conversation) -> None:
        self._settings, self._conversation = settings, conversation
        self._allowed_from = Usage()

    def overspent(self) -> str:
        """The budget that is spent, as in "5,000 tokens"; empty if none is."""
        now, then = self._conversation.usage, self._allowed_from
        max_tokens, max_cost = self._settings.max_tokens, self._settings.max_cost
        if max_tokens is not None and now.tokens - then.tokens >= max_tokens:
            return f"{max_tokens:,} tokens"
        if max_cost is not None and (now.cost or 0) - (then.cost or 0) >= max_cost:
            return f"${max_cost:g}"
        return ""

    def renew(self) -> None:
        """Allow as much again, if it is spent."""
        if self.overspent():
            self._allowed_from = self._conversation.usage
