"""`Review`: check a sample of labels by hand, and learn how often they are right."""

from __future__ import annotations

import operator
from collections.abc import Hashable
from os import PathLike
from typing import Any

import pandas as pd

from ..host import current_host
from ..imported import running_shell
from ..labels.answer_file import AnswerFile
from ..labels.comparison import Comparison
from ..labels.review_state import ReviewState
from ..labels.version import Version
from ..render.review import REVIEW, review_text
from ..transcript.item_columns import series_of
from .channel import ViewWidget
from .live import LiveView
from .score import Score

#: More rows than anyone checks by hand. Each key press counts the answers again.
MOST_SAMPLED = 10_000


class Review(ViewWidget):
    """An ipywidget that shows a random sample of `data`, a frame or a `Batch`, to check `column` by hand.

    Enter accepts a label, a digit picks another, and the arrows go back and skip. `keep` is a file to which
    each answer is written as it is given, and from which earlier ones are read. It waits for a batch.

    In a prompt, `@name` attaches the mistakes.
    """

    def __init__(
        self,
        data: Any,
        column: Hashable,
        *,
        sample: int = 100,
        seed: int = 0,
        keep: str | PathLike[str] | None = None,
    ) -> None:
        if not 1 <= operator.index(sample) <= MOST_SAMPLED:
            raise ValueError(f"sample is a number of rows from 1 to {MOST_SAMPLED:,}, not {sample!r}.")
        file = None if keep is None else AnswerFile(keep)
        self._review_state = ReviewState(Version(data, column), sample, operator.index(seed), file)
        if hasattr(running_shell(), "kernel"):
            current_host()  # It draws what is pending at the end of each cell.
        LiveView(self._review_state, REVIEW, own_layout=True, make_widget=self._open)

    @property
    def rows(self) -> pd.Index[Any]:
        """The index labels of the random sample."""
        return self._review_state.labels.frame.index.take(self._review_state.sample)

    def set(self, row: Hashable, value: Any) -> None:
        """Give the right value of any row, by its index label. Only rows of the sample are scored."""
        if (position := self._review_state.labels.find(row)) is None:
            raise KeyError(f"There is no row {row!r} in the data's index.")
        self._review_state.set(position, value)

    @property
    def answers(self) -> pd.Series[Any]:
        """The right values that have been given so far, in the data's order and with its index."""
        answered, labels = self._review_state.answered, self._review_state.labels
        rows = sorted(answered)
        values = series_of([answered[row].value for row in rows])
        values.index, values.name = labels.frame.index.take(rows), labels.column
        return values

    @property
    def corrected(self) -> pd.DataFrame:
        """A copy of the data, with the answers in place of the labels."""
        return self._review_state.labels.with_labels(
            {row: one.value for row, one in self._review_state.answered.items()}
        )

    def score(self, **versions: Any) -> Score:
        """A DataFrame with `checked`, `accuracy`, its 95% interval `low` to `high`, and `cost` in US dollars.

        It has one row for the data itself, or one for each named frame or batch, on the same answers. Its
        `verdict` says whether a difference could be chance, and `disagreements` has the rows that differ.
        """
        own = self._review_state.labels
        named = {name: Version(data, own.column) for name, data in versions.items()} or {str(own.column): own}
        return Score.of(Comparison(self._review_state, named), list(named))

    def __repr__(self) -> str:
        return f"<nbtools Review: {self._review_state.grading().words()}>"

    def _nbtools_rows_(self) -> tuple[pd.DataFrame, str]:
        """What `@name` attaches."""
        labels, answered = self._review_state.labels, self._review_state.answered
        rows = self._review_state.mistakes()
        inputs = labels.frame[labels.inputs].iloc[rows]
        given = pd.Series([answered[row].value for row in rows], inputs.index, object, "right answer")
        mistakes = pd.concat([labels.labels.iloc[rows], given, inputs], axis=1)
        return mistakes, f"The rows whose label the user found wrong.\n{review_text(self._review_state)}"

    def _open(self, *args: Any, **traits: Any) -> Review:
        super().__init__(*args, **traits)
        return self
