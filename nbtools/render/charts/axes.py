"""Where a number stands on an axis, and the round numbers that label the axis."""

from __future__ import annotations

import math
from dataclasses import dataclass

_SUFFIXES = ((1e9, "G"), (1e6, "M"), (1e3, "k"))


@dataclass(frozen=True)
class Axis:
    """From `low` to `high`, both finite, and above 0 if it is logarithmic."""

    low: float
    high: float
    logarithmic: bool = False

    def holds(self, value: float) -> bool:
        return math.isfinite(value) and (value > 0 or not self.logarithmic)

    def share(self, value: float) -> float:
        """From 0 at the low end to 1 at the high end."""
        low, high = self._scaled(self.low), self._scaled(self.high)
        return 0.5 if low == high else (self._scaled(value) - low) / (high - low)

    def ticks(self, *, whole: bool = False) -> list[tuple[float, str]]:
        """Up to six round numbers, each as its share and its label."""
        values = self._powers() if self.logarithmic else []
        if len(values) >= 2:
            return [(self.share(value), _label(value, value)) for value in values]
        rough = max(self.high / 5 - self.low / 5, float(whole))
        if rough < max(abs(self.high) * 1e-7, 1e-300):
            return [(self.share(self.low), f"{self.low:.6g}")]
        power = 10.0 ** math.floor(math.log10(rough))
        gap = next(power * size for size in (1, 2, 5, 10) if power * size >= rough)
        counts = range(math.ceil(self.low / gap - 1e-9), math.floor(self.high / gap + 1e-9) + 1)
        values = [count * gap for count in counts if self.holds(count * gap)]
        return [(self.share(value), _label(value, gap)) for value in values]

    def _scaled(self, value: float) -> float:
        # Halved, so that the distance between the largest floats is a float too.
        return math.log10(value) if self.logarithmic else value / 2

    def _powers(self) -> list[float]:
        first, last = math.floor(math.log10(self.low)), math.floor(math.log10(self.high))
        sizes = (1, 2, 5) if self.high / self.low < 50 else (1,)
        powers = range(first, last + 1, (last - first) // 6 + 1)
        values = (float(f"{size}e{power}") for power in powers for size in sizes)
        return [value for value in values if self.low <= value <= self.high]


def _label(value: float, gap: float) -> str:
    for size, suffix in _SUFFIXES:
        if size <= abs(value) < size * 1e3 and gap >= size / 10:
            return f"{value / size:.4g}{suffix}"
    return f"{value:.8g}".replace("e-0", "e-").replace("e+", "e")
