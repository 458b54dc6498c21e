"""What `Review.score` returns."""

from __future__ import annotations

from typing import Any

import pandas as pd

from ..labels.comparison import Comparison
from ..render.review import comparison_html


class Score(pd.DataFrame):
    """A DataFrame that shows a verdict under its rows. Whatever is derived from it is a plain one."""

    _metadata = ["_comparison"]  # noqa: RUF012
    _comparison: Comparison

    @classmethod
    def of(cls, comparison: Comparison, names: list[str]) -> Score:
        score = cls(comparison.table(), index=names)
        score._comparison = comparison
        return score

    @property
    def verdict(self) -> str:
        """For each pair of versions, whether their difference could be chance."""
        return "\n".join(self._comparison.verdicts())

    @property
    def disagreements(self) -> pd.DataFrame:
        """The rows to which versions gave different labels. Those that have an answer come first."""
        return self._comparison.disagreements()

    def __reduce_ex__(self, protocol: Any) -> Any:
        """It is stored as a plain DataFrame, without the data of its versions."""
        return pd.DataFrame, (pd.DataFrame(self),)

    def __repr__(self) -> str:
        return f"{pd.DataFrame(self)!r}\n{self.verdict}".rstrip()

    def _repr_html_(self) -> str:
        table = pd.DataFrame(self).to_html(float_format="{:.3f}".format, na_rep="")
        return table + str(comparison_html(self._comparison))
