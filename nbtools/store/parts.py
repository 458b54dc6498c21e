"""The small parts of a call or a turn as plain data, and back."""

from __future__ import annotations

import sys
from array import array
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ..bounded_repr import BoundedRepr
from ..context import Displayed, Printed
from ..events import Usage
from ..transcript.bars import Bar
from ..transcript.failures import EXPLANATION, describe
from ..transcript.log import Log
from ..transcript.metrics import MetricLog, Series
from ..updates import Part

#: An argument with more members than this is data, which a card does not need.
_MOST_MEMBERS = 2_000
_REPR = BoundedRepr(300, items=10, levels=3)


@dataclass(frozen=True)
class Described:
    """Stands for an argument that was not stored."""

    text: str

    def __repr__(self) -> str:
        return self.text


def is_small_json(value: object) -> bool:
    waiting, count = [value], 0
    while waiting:
        one: Any = waiting.pop()
        if type(one) in (list, dict):
            if (count := count + len(one)) > _MOST_MEMBERS:
                return False
            if type(one) is dict and not all(type(key) is str for key in one):
                return False
            waiting += one.values() if type(one) is dict else one
        elif type(one) not in (str, int, float, bool, type(None)) or (
            type(one) is int and one.bit_length() > 999
        ):
            return False
    return True


def arguments_data(arguments: dict[str, Any]) -> list[list[object]]:
    """Any other object is only described, since it may be large, or a client that holds a key."""
    return [
        [name, value] if is_small_json(value) else [name, None, _REPR(value)]
        for name, value in arguments.items()
    ]


def arguments_from(data: list[list[Any]]) -> dict[str, Any]:
    return {name: Described(*text) if text else value for name, value, *text in data}


def usage_data(usage: Usage) -> list[float | None]:
    return [usage.input_tokens, usage.output_tokens, usage.seconds, usage.cost]


def error_data(error: BaseException | None) -> list[object] | None:
    """Not a pickle: an HTTP error holds its request, and with that a key."""
    if error is None:
        return None
    arguments = list(error.args) if is_small_json(list(error.args)) else []
    if isinstance(error, OSError) and isinstance(error.filename, str):
        arguments.append(error.filename)
    return [type(error).__module__, type(error).__name__, arguments, describe(error)]


def error_from(data: list[Any] | None) -> BaseException | None:
    """Of its own class, if that has been imported and reads the same; otherwise a `RuntimeError`."""
    if data is None:
        return None
    module, name, arguments, description = data
    kind = getattr(sys.modules.get(module), "__dict__", {}).get(name)
    if isinstance(kind, type) and issubclass(kind, BaseException):
        with suppress(Exception):
            error = kind(*arguments) if module == "builtins" else kind.__new__(kind, *arguments)
            if describe(error) == description:
                return error
    error = RuntimeError(description)
    setattr(error, EXPLANATION, description)
    return error


def bar_data(bar: Bar) -> list[object]:
    total = None if bar.total is None else float(bar.total)
    numbers = [float(bar.done), total, float(bar.initial), bar.moved - bar.started]
    return [str(bar.label), bar.depth, bar.key[1], *numbers]


def bar_from(data: list[Any]) -> Bar:
    label, depth, twin, done, total, initial, seconds = data
    bar = Bar(label, total, initial=initial, depth=depth, twin=twin)
    bar.move(done, total)
    bar.close()
    bar.started = bar.moved - seconds
    return bar


def log_data(log: Log) -> list[list[object]]:
    return [
        [line.source, line.text]
        if line.shown is None
        else [line.source, line.shown.bundle, line.shown.metadata]
        for line in log.lines()
    ]


def log_from(data: list[list[Any]]) -> Log:
    log = Log()
    for source, content, *metadata in data:
        if metadata:
            log.append(Displayed(content, *metadata))
        else:
            log.append(Part(text=f"{content}\n") if source == "chunk" else Printed(source, f"{content}\n"))
    return log


def new_points(metrics: MetricLog, kept: dict[str | None, int]) -> dict[str, Any]:
    """The points past the counts in `kept`, by name and with None for the steps. It raises the counts."""
    series = {}
    for name, one in metrics.series.items():
        start, end = kept.get(name, 0), len(one.values)
        series[name], kept[name] = [one.rows[start:end].tolist(), one.values[start:end].tolist()], end
    steps = metrics.steps[kept.get(None, 0) :]
    kept[None] = kept.get(None, 0) + len(steps)
    return {"steps": steps.tolist(), "series": series}


def metrics_from(pieces: list[dict[str, Any]]) -> MetricLog:
    metrics = MetricLog()
    for piece in pieces:
        metrics.steps += array("d", piece["steps"])
        for name, (rows, values) in piece["series"].items():
            series = metrics.series.setdefault(name, Series(metrics.steps))
            series.rows.extend(rows)
            series.values.extend(values)
    metrics.version = 1
    return metrics
