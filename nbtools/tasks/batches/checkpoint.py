"""What a batch needs of the place that keeps its finished items."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, Protocol

from ...transcript.items import Outcome
from ..run import Run


class Checkpoint(Protocol):
    def begin(self, run: Run) -> None:
        """A batch starts, or starts again. It comes before the other calls."""

    def key(self, arguments: dict[str, Any]) -> Hashable:
        """Name an item by its own arguments. It is called once for each, in order, before the item runs."""

    def find(self, key: Hashable) -> Outcome | None:
        """The item's outcome, if it was done before. An error here or in `key` fails the batch."""

    def keep(self, key: Hashable, outcome: Outcome) -> None:
        """Record a result before the item shows as done, on its thread. An error is noted on the card."""
