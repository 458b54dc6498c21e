"""One version's labels, graded against the user's answers."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping
from functools import cached_property

from .statistics import interval

#: Answers and labels are compared by `values.key_of`. Each of these maps a row of the sample to one.
Keys = Mapping[int, str]


class Grading:
    """A row that has no label in `labels` has failed, and is counted apart."""

    def __init__(self, answers: Keys, labels: Keys) -> None:
        self._answers, self._labels = answers, labels
        self.is_right = {row: labels[row] == answer for row, answer in answers.items() if row in labels}
        self.checked, self.right = len(self.is_right), sum(self.is_right.values())
        self.failed = len(answers) - self.checked
        self.accuracy = self.right / self.checked if self.checked else math.nan
        self.low, self.high = interval(self.right, self.checked)

    @cached_property
    def confusions(self) -> list[tuple[tuple[str, str], int]]:
        """The model's label and the answer where they differ, commonest first."""
        wrong = (row for row, is_right in self.is_right.items() if not is_right)
        return Counter((self._labels[row], self._answers[row]) for row in wrong).most_common()

    def words(self) -> str:
        if not self.checked:
            return "No row has been checked yet."
        return (
            f"{self.accuracy:.1%} right: {self.right:,} of {self.checked:,}. "
            f"The 95% interval is {self.low:.1%} to {self.high:.1%}."
        )
