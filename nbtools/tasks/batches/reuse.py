"""What a batch needs of the rule that says which earlier results it may reuse."""

from __future__ import annotations

from collections.abc import Callable
from typing import Protocol

from ...transcript.outcome import Outcome
from .item_run import ItemRun


class Reuse(Protocol):
    """One pass of one batch. An error from `find` fails the batch."""

    def find(self, position: int, own: Outcome) -> Outcome | None:
        """A result that the item may have without running. `own` is its state in this batch.

        One thread calls this for each item, in order, before the item starts.
        """

    def start(self, run: ItemRun, begin: Callable[[], None], reuse: Callable[[Outcome], None]) -> None:
        """Call one of the two, now or once another batch has ended the same item. Any thread may call it."""
