"""What the user chose for an agent, whether it writes or speaks."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from math import inf

from ..prompts.summary import RESULT_BUDGET, SMALLEST_BUDGET
from .approvals import Decide

BATCH_BUDGET = 32_000
MAX_CHAIN = 10


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The arguments of `AsyncAgent` that have these names."""

    show: bool = True
    see_figures: bool = True
    #: Not the user's choice: a speech model takes only text as a tool's result.
    images_in_results: bool = True
    on_response: Callable[[str], object] | None = None
    on_status: Callable[[str, str], object] | None = None
    on_approval: Decide | None = None
    result_budget: int = RESULT_BUDGET
    batch_budget: int = BATCH_BUDGET
    max_chain: int = MAX_CHAIN
    max_tokens: int | None = None
    max_cost: float | None = None
    price: tuple[float, float] | None = None

    @property
    def figures_in_results(self) -> bool:
        """Whether the figures in a tool's result go to the model as images."""
        return self.see_figures and self.images_in_results

    def __post_init__(self) -> None:
        _at_least(SMALLEST_BUDGET, result_budget=self.result_budget, batch_budget=self.batch_budget)
        _at_least(1, max_chain=self.max_chain)
        _at_least(0, max_tokens=self.max_tokens or 0, max_cost=self.max_cost or 0)
        match self.price:
            case None:
                pass
            case [int() | float() as given, int() | float() as made] if 0 <= given < inf and 0 <= made < inf:
                pass
            case _:
                raise ValueError(
                    f"price is (input, output) in US dollars for a million tokens, such as (2.5, 10), not "
                    f"{self.price!r}."
                )


def _at_least(least: int, **values: float) -> None:
    for name, value in values.items():
        if not isinstance(value, int | float) or not value >= least:
            raise ValueError(f"{name} is a number, {least} or more, not {value!r}.")
