"""Numbers in the words that the views use."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

from ..events import Usage
from ..transcript.bars import Bar
from ..transcript.call import Call
from ..transcript.items import Items
from ..transcript.metrics import number_text
from ..transcript.space import params_text
from ..transcript.watched import STATUSES


def duration(seconds: float, *, exact: bool = False) -> str:
    """As in `7 s` or `2 min 05 s`. With `exact`, a short time keeps its fraction."""
    if exact and seconds < 10:
        return f"{seconds * 1000:.0f} ms" if seconds < 0.9995 else f"{seconds:.1f} s"
    minutes, rest = divmod(int(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60:,} h {minutes % 60:02} min"
    return f"{minutes} min {rest:02} s" if minutes else f"{rest} s"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def spending(usage: Usage, before_time: str = "") -> list[str]:
    """Tokens, time and cost, each if it is known."""
    parts = [counted(usage.tokens, "token")] if usage.tokens else []
    if usage.seconds:
        parts.append(before_time + duration(usage.seconds, exact=True))
    if usage.cost is not None:
        cents = f"${usage.cost:,.2f}" if usage.cost >= 0.1 else f"${usage.cost:.4f}"
        parts.append("under $0.0001" if 0 < usage.cost < 0.0001 else cents)
    return parts


def call_state(call: Call) -> str:
    """As in `running · 3 s`."""
    if call.approval and call.approval.is_open:
        return "waiting for approval"
    if call.started is None:
        return call.status
    if call.pause and not call.settled:  # With no clock, whose frames would keep an idle kernel alive.
        return "paused"
    failures = f", {failed:,} failed" if (failed := failed_items(call)) else ""
    return f"{call.status}{failures} · {duration(call.elapsed, exact=call.settled)}"


def failed_items(call: Call) -> int:
    """How many items of a batch that is done have failed."""
    return call.items.counts["failed"] if call.status == "done" and call.items else 0


def mark_of(call: Call) -> str:
    """The icon before its name: its status, or "partly" for a batch that is done with failures."""
    return "partly" if failed_items(call) else call.status


def item_counts(items: Items) -> list[str]:
    """As in `["3 done", "1 failed", "4 running", "32 queued"]`."""
    counts = items.counts.copy()
    counts["queued"] = max((items.inputs.total or 0) - items.ended - counts["running"], 0)
    return [f"{counts[status]:,} {status}" for status in STATUSES if counts[status]]


def best_trial(items: Items) -> tuple[str, str] | None:
    """For a search, as in `("Lowest loss 0.2", "trial 7: rate=0.1")`."""
    if not (search := items.search_state) or not (scores := items.done_scores()):
        return None
    best = search.goal.ranked(scores)[0]
    score = f"{search.goal} {number_text(scores[best])}"
    return score[0].upper() + score[1:], f"trial {best}: {params_text(search.trials[best].params)}"


def call_spending(call: Call) -> list[str]:
    return [*_own_spending(call), *call.limits]


def _own_spending(call: Call) -> list[str]:
    """What its code has spent on models; for a running batch, also the projected total."""
    now, items = replace(call.usage, seconds=0), call.items
    parts = spending(now)
    if not (parts and items and items.inputs.total) or call.settled:
        return parts
    # An item in flight may have spent something already, but among many that matters little.
    if (ran := items.counts["done"] + items.counts["pruned"] + items.counts["failed"] - items.reused) <= 0:
        return parts
    before, more = items.spent_before, (items.inputs.total - items.ended) / ran
    tokens = now.tokens + (now.tokens - before.tokens) * more
    cost = None if now.cost is None else now.cost + (now.cost - (before.cost or 0)) * more
    projected = spending(Usage(int(float(f"{tokens:.2g}")), cost=cost))
    return [*parts[:-1], f"{parts[-1]} so far", f"about {' and '.join(projected)} in all"]


def bar_counts(call: Call) -> list[str]:
    """As in `["rows 3 / 10"]`."""
    bars = [f"{bar.label} {read_bar(bar, succeeded=True).count}".strip() for bar in call.bars.values()]
    if not call.items:
        return bars
    best = best_trial(call.items)
    return [", ".join([*bars, *item_counts(call.items)]), *([", ".join(best)] if best else [])]


@dataclass(frozen=True)
class BarReading:
    """A bar at one moment. `value` is None while it runs with no total."""

    value: str | None
    maximum: str
    count: str
    pace: str

    @property
    def width(self) -> int:
        """Characters that the count will need, so that the bar beside it keeps its length."""
        return 2 * len(self.count.partition(" / ")[2]) + 2


def read_bar(bar: Bar, *, succeeded: bool) -> BarReading:
    ended, done, rate = bar.ended, bar.done, bar.rate
    total = bar.total if bar.total is not None and 0 <= bar.total < math.inf else None
    if not math.isfinite(done):
        done = 0
    pace = [_rate(rate)] if rate else []
    if total is None:
        value = None if ended is None else str(int(succeeded))
        return BarReading(value, "1", _amount(done), "".join(pace))
    if rate and ended is None and done < total:
        pace.append(f"{duration(math.ceil((total - done) / rate))} left")
    value, maximum = (f"{done:.15g}", f"{total:.15g}") if total else ("1", "1")
    return BarReading(value, maximum, f"{_amount(done)} / {_amount(total)}", " · ".join(pace))


def _amount(number: float) -> str:
    return f"{int(number):,}" if number == int(number) else f"{number:,.2f}".rstrip("0").rstrip(".")


def _rate(rate: float) -> str:
    if rate < 1:
        return f"{duration(1 / rate, exact=True)} each"
    for size, unit in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if rate >= size:
            return f"{rate / size:,.1f}{unit}/s"
    return f"{rate:.1f}/s" if rate < 10 else f"{rate:.0f}/s"
