"""A clause while its arguments are read: the tokens that are left, and the values found so far."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from .plan import Clause
from .signatures import Parameter, Signature
from .tokens import Token, literal, number
from .words import VAGUE_STEMS, stem, stems, with_synonyms, wordset

SEPARATORS = wordset(", and or &")
_LINKS = wordset("of is to as at the a an called named :")


@dataclass(frozen=True)
class Context:
    """What "it" and `@name` can mean: DataFrame references, the latest last, and the last short result."""

    frames: list[str] = field(default_factory=list)
    fresh_frames: list[str] = field(default_factory=list)
    values: dict[str, str] = field(default_factory=dict)
    last_results: list[str] = field(default_factory=list)


class Reading:
    """A rule takes the tokens that it uses out of `free`, so that no later rule reads them again."""

    def __init__(self, tool: Signature, clause: Clause, context: Context) -> None:
        self.tool, self.clause, self.context = tool, clause, context
        self.tokens = [self._with_value(token) for token in clause.tokens]
        self.free = set(range(len(self.tokens)))
        self.found: dict[str, list[Any]] = {}
        self.names = tool.name_stems.union(*(one.labels for one in tool.parameters))
        self.own_words = self.names | with_synonyms(tool.name_stems) | tool.description_stems | VAGUE_STEMS

    def _with_value(self, token: Token) -> Token:
        """An attached number, text or list stands for its value."""
        name = token.text.removeprefix("@")
        if name == token.text or name not in self.context.values:
            return token
        text = self.context.values[name]
        kind = "quoted" if number(text) is None else "number"
        kind = "brackets" if isinstance(literal(text), list | dict) else kind
        return replace(token, kind="named" if token.name else kind, text=text, value=literal(text))

    def _open(self, *kinds: str) -> list[Parameter]:
        """The parameters that have no value yet, required ones first."""
        left = [one for one in self.tool.parameters if one.name not in self.found]
        return sorted(
            (one for one in left if not kinds or one.kind in kinds), key=lambda one: not one.required
        )

    def _give(self, parameter: Parameter, values: list[Any], used: list[int]) -> bool:
        try:
            if parameter.many and not any(isinstance(value, list) for value in values):
                values = [values]
            self.found[parameter.name] = [parameter.convert(value) for value in values]
        except ValueError:
            return False
        self.free -= set(used)
        return True

    def _give_tokens(self, parameter: Parameter, used: list[int]) -> bool:
        tokens = [self.tokens[index] for index in used]
        as_typed = parameter.kind == "string" and not parameter.choices
        values = [one.text if as_typed and one.kind == "number" else one.value for one in tokens]
        if parameter.kind == "any" and not parameter.many and {one.kind for one in tokens} == {"quoted"}:
            parameter = replace(parameter, kind="string")
        if not parameter.many and parameter.kind != "any":
            values = [item for value in values for item in (value if isinstance(value, list) else [value])]
        return bool(values) and self._give(parameter, values, used)

    def _word(self, index: int) -> str:
        return self.tokens[index].word if 0 <= index < len(self.tokens) else ""

    def _text(self, indices: list[int]) -> str:
        return self.clause.prompt[self.tokens[indices[0]].start : self.tokens[indices[-1]].end]

    def _series(self, first: int, belongs: Callable[[int], bool]) -> list[int]:
        """The items of "1, 2 and 3" or "1 2 3", from its first one."""
        series = [first]
        while True:
            at = series[-1] + 1
            while self._word(at) in SEPARATORS:
                at += 1
            if at not in self.free or not belongs(at):
                return series
            series.append(at)

    def _value_series(self, first: int) -> list[int]:
        """Values of one kind, up to one with a label of its own: the 9 in "rate 2 and 9 epochs" is left."""
        kind = self.tokens[first].kind
        series = self._series(first, lambda at: self.tokens[at].kind == kind)
        label = self._label(first)
        if len(series) > 1 and label and self._label(series[-1]) not in (None, label):
            series.pop()
        return series

    def _label(self, index: int) -> Parameter | None:
        """The open parameter that is named beside a value, as in "50 epochs" or "a rate of 0.1"."""
        before = [index - 1]
        while self._word(before[-1]) in _LINKS and len(before) < 3:
            before.append(before[-1] - 1)
        after = [index + 1] if self.tokens[index].kind != "word" else []
        if index + 2 in self.free and self.tokens[index + 2].kind == "number":
            after = (
                after if self._word(index + 1) in SEPARATORS else []
            )  # "size 5 seed 3": seed labels the 3.
        for at in [*after, *before]:
            word = self._word(at)
            named = [one for one in self._open() if word and stem(word) in one.labels]
            if len(named) > 1:
                pair = stems(f"{self._word(at - 1)} {word} {self._word(at + 1)}")
                named.sort(key=lambda one: -len(one.labels & pair))
            if named and word not in ("a", "and") and named[0].kind not in ("boolean", "frame"):
                return named[0]
        pointed = self.tool.introduced_by(self._word(index - 1))
        return pointed if pointed in self._open("integer", "number", "string", "any") else None
