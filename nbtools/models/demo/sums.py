"""A bare sum, such as "what is 10 minus 3?", reworded as a request for the tool that can do it."""

from __future__ import annotations

import re
from dataclasses import replace

from .signatures import Signature
from .tokens import Token, number, sentence
from .words import FILLER, VAGUE, parts, stems, with_synonyms, wordset

_VERBS = {"+": "add", "-": "subtract", "*": "multiply", "/": "divide", "**": "power", "%": "modulo"}
_SYMBOLS = {
    **dict.fromkeys(("*", "times", "x", "multiplied by", "\u00d7"), "*"),
    **dict.fromkeys(("/", "divided by", "over", "\u00f7"), "/"),
    **dict.fromkeys(("**", "^", "to the power of", "to the power"), "**"),
    **dict.fromkeys(("%", "mod", "modulo"), "%"),
    **dict.fromkeys(("+", "plus"), "+"),
    **dict.fromkeys(("-", "minus"), "-"),
}
_TWO_NUMBERS = re.compile(r"(-?[\d.]+) ?(\*\*|[-+*/^%]) ?(-?[\d.]+)")
_ASKING = FILLER | VAGUE | wordset("calculate compute evaluate equal equals solve answer")


def reworded(piece: list[Token], tools: list[Signature], prompt: str) -> list[Token]:
    """The piece as it is, unless it asks for one operation on two numbers and nothing else."""
    places = [at for at, token in enumerate(piece) if token.kind not in ("word", "mark")]
    found = _operation([piece[at] for at in places], prompt)
    if not found:
        return piece
    left, symbol, right = found
    before, after = piece[: places[0]], piece[places[-1] + 1 :]
    verbs = with_synonyms(stems(_VERBS[symbol]))
    others = stems(" ".join(word for word in sentence(before + after).split() if word not in _ASKING))
    if not others <= verbs:
        return piece

    def token(kind: str, value: object) -> Token:
        return replace(piece[places[0]], kind=kind, text=str(value), value=value, end=piece[places[-1]].end)

    doers = [(tool, words) for tool in tools if (words := _request(tool, symbol, verbs))]
    if not doers or (not others and any(tool.takes_expression for tool in tools)):
        return piece if len(places) == 1 else [*before, token("sum", f"{left} {symbol} {right}"), *after]
    tool, words = max(doers, key=lambda doer: bool(doer[0].name_stems & verbs))
    operands = [token("number", left), token("word", "and"), token("number", right)]
    if symbol == "-" and tool.introduced_by("from"):
        operands = [operands[2], token("word", "from"), operands[0]]
    marks = [one for one in before if one.kind == "mark" or one.word == "and"]
    return [*marks, *(token("word", word) for word in words), *operands, *after]


def _operation(values: list[Token], prompt: str) -> tuple[float, str, float] | None:
    kinds = [token.kind for token in values]
    if kinds == ["sum"] and (match := _TWO_NUMBERS.fullmatch(values[0].text)):
        left, between, right = number(match[1]), match[2], number(match[3])
    elif kinds == ["number", "number"]:
        left, between, right = values[0].value, prompt[values[0].end : values[1].start], values[1].value
    else:
        return None
    symbol = _SYMBOLS.get(between.strip().lower())
    return (left, symbol, right) if symbol and left is not None and right is not None else None


def _request(tool: Signature, symbol: str, verbs: set[str]) -> list[str]:
    """The words that ask `tool` for the operation: its name, and its choice of operation if it has one."""
    numeric = [one for one in tool.parameters if one.kind in ("integer", "number", "any")]
    if len(numeric) < 2 and not any(one.many for one in numeric):
        return []
    for choice in (choice for one in tool.parameters for choice in one.choices):
        if choice == symbol or stems(str(choice)) & verbs:
            return [tool.name, choice]
    name = tool.name_stems - stems("two number calculate compute get")
    opening = stems(" ".join([word for word in parts(tool.summary) if word not in _ASKING][:1]))
    return [tool.name] if (name and name <= verbs) or (len(name) <= 1 and opening & verbs) else []
