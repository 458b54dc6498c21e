"""The table of one tool call."""

from __future__ import annotations

import pandas as pd

from .batches import Batch


class Table:
    """Rows in the order in which they came. Any thread may use it."""

    def __init__(self) -> None:
        self._batches: list[Batch] = []

    def __len__(self) -> int:
        return sum(map(len, self._batches))

    def append(self, batch: Batch) -> None:
        self._batches.append(batch)

    def frame(self) -> pd.DataFrame:
        """All rows so far."""
        return pd.concat([pd.DataFrame(batch) for batch in self._batches or [[]]], ignore_index=True)
