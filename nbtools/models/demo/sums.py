"""One operation on two numbers, such as "10 minus 3" or "subtract 3 from 10", as a call."""

from __future__ import annotations

import re
from typing import Any

from .signatures import Signature
from .tokens import Token, number
from .words import stem

_N = r"(-?[\d.][\d.,]*|[a-z]+)"
#: Each operation's verb, and how else it is written.
_OPERATIONS = {
    "+": ("add", rf"{_N} ?(?:\+|plus) ?{_N}|add {_N} to {_N}"),
    "-": ("subtract", rf"{_N} ?(?:-|minus) ?{_N}|subtract {_N} from {_N}"),
    "*": ("multiply", rf"{_N} ?(?:\*|times|x|multiplied by) ?{_N}|multiply {_N} by {_N}"),
    "/": ("divide", rf"{_N} ?(?:/|divided by) ?{_N}|divide {_N} by {_N}"),
    "**": ("power", rf"{_N} ?(?:\*\*|\^|to the power of) ?{_N}"),
}
_ASKING = re.compile(r"^(?:what|how much is|calculate|compute) ")


def sum_calls(tokens: list[Token], tools: list[Signature]) -> list[tuple[Signature, dict[str, Any]]]:
    """The calls that could work out a clause which is a sum and nothing else, by the most specific tools."""
    text = _ASKING.sub("", " ".join(token.word or str(token) for token in tokens)).rstrip(" .?!\n")
    calculators = [one for one in tools if [each.name for each in one.required] == ["expression"]]
    for symbol, (verb, pattern) in _OPERATIONS.items():
        match = re.fullmatch(pattern, text) if len(text) < 200 else None
        operands = [number(group) for group in match.groups() if group] if match else [None]
        if None not in operands:
            left, right = reversed(operands) if " from " in text else operands
            written = text if tokens[-1].kind == "sum" else f"{left} {symbol} {right}"
            calls = [(one, given) for one in tools if (given := _arguments(one, symbol, verb, [left, right]))]
            return calls or [(one, {"expression": written}) for one in calculators]
    is_sum = any(token.kind == "sum" and token.text == text for token in tokens)
    return [(one, {"expression": text}) for one in calculators if is_sum]


def _arguments(tool: Signature, symbol: str, verb: str, operands: list[Any]) -> dict[str, Any]:
    numeric = [one for one in tool.parameters if one.kind in ("integer", "number", "any") and not one.many]
    chosen = {
        one.name: choice for one in tool.parameters for choice in one.choices if choice in (symbol, verb)
    }
    is_named = {stem(word) for word in tool.name_words if word not in ("two", "numbers")} == {stem(verb)}
    if len(numeric) != 2 or not (chosen or is_named):
        return {}
    if symbol == "-" and ("from" in numeric[1].pointers or "from the second" in tool.summary):
        operands = operands[::-1]
    try:
        return {one.name: one.convert(value) for one, value in zip(numeric, operands, strict=True)} | chosen
    except ValueError:
        return {}
