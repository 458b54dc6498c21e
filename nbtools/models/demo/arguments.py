"""A tool's arguments, read from the clause that asks for it."""

from __future__ import annotations

import itertools
import math
from typing import Any

from .free_text import TextReading
from .plan import Clause
from .quoting import code
from .reading import Context
from .signatures import Parameter, Signature
from .tokens import literal, tokenize
from .words import FILLER, parts, shared, stem, stems, wordset

MAX_CALLS = 50

_NEGATIONS = wordset("no not without don't never disable skip")
_DATES = wordset("date day time start end since until when")
_VALUES = ("number", "quoted", "file", "date", "sum", "brackets")


class Unclear(Exception):
    """The prompt does not say how to call the tool. The message, in Markdown, says what to write."""


def read_arguments(tool: Signature, clause: Clause, context: Context) -> list[dict[str, Any]]:
    """The arguments of each call: "for 1, 2 and 3" gives three. Raises `Unclear`."""
    found = _ArgumentRules(tool, clause, context).read()
    if missing := [one for one in tool.parameters if one.required and one.name not in found]:
        needs = " and ".join(f"{code(one.name)} ({one.expects})" for one in missing)
        raise Unclear(f"{code(tool.name)} needs {needs}. Write, for example: {code(tool.example)}")
    names = [one.name for one in tool.parameters if one.name in found]
    columns = [found[name] for name in names]
    paired = len({len(column) for column in columns} - {1}) == 1
    count = max(map(len, columns)) if paired else math.prod(map(len, columns))
    if count > MAX_CALLS:
        raise Unclear(f"That is {count:,} calls of {code(tool.name)}; I make at most {MAX_CALLS} at once.")
    repeated = (column * (count // len(column)) for column in columns)
    rows = zip(*repeated, strict=True) if paired else itertools.product(*columns)
    return [dict(zip(names, row, strict=True)) for row in rows]


class _ArgumentRules(TextReading):
    """The rules, surest first."""

    def read(self) -> dict[str, list[Any]]:
        self._named()
        self._frames()
        self._after_colon()
        self._choices()
        self._flags()
        self._labelled()
        self._by_type()
        self._earlier_result()
        self._loose_words()
        return self.found

    def _named(self) -> None:
        """`name=value`."""
        for index, token in enumerate(self.tokens):
            if token.kind != "named":
                continue
            parameter = self.tool.parameter(token.name)
            if parameter is None:
                known = ", ".join(code(one.name) for one in self.tool.parameters) or "none"
                raise Unclear(f"{code(self.tool.name)} has no parameter {code(token.name)}. It has {known}.")
            earlier = self.found.get(parameter.name, [])
            self.free.discard(index)
            if token.text in ("None", "null") and not parameter.required:
                self.found[parameter.name] = [None]
            elif parameter.kind == "any" and token.value != token.text:
                self.found[parameter.name] = [token.value]
            elif not self._give_named(parameter, index):
                raise Unclear(
                    f"{code(parameter.name)} of {code(self.tool.name)} takes {parameter.expects}, "
                    f"not {code(token.text)}. Write, for example: {code(parameter.example)}"
                )
            self.found[parameter.name][:0] = earlier

    def _give_named(self, parameter: Parameter, index: int) -> bool:
        token = self.tokens[index]
        numeric = parameter.kind in ("integer", "number")
        if token.value == token.text and "," in token.text and parameter.many:
            return self._give(parameter, token.text.split(","), [])
        series = self._series(
            index, lambda at: numeric and self.tokens[at].kind == "number" and not self._label(at)
        )
        return self._give_tokens(parameter, series) or self._give(parameter, token.text.split(","), [])

    def _frames(self) -> None:
        """DataFrames that are named, or else the latest ones."""
        known = self.context.frames
        named = [
            index
            for index in sorted(self.free)
            if self.tokens[index].kind == "variable" or self.tokens[index].value in known
        ]
        parameters = self._open("frame")
        if not parameters:
            return
        # A bare word may be the name of a variable by chance, so it counts only where no @name does.
        named = [index for index in named if self.tokens[index].kind == "variable"] or named
        self.free -= set(named)
        frames = [self.tokens[index].value for index in named]
        if len(parameters) == 1:
            frames = frames or self.context.fresh_frames or known[-1:]
            if frames:
                self._give(parameters[0], frames, [])
            return
        lacking = max(sum(one.required for one in parameters) - len(frames), 0)
        frames = [frame for frame in known if frame not in frames][-lacking:][:lacking] + frames
        for parameter, frame in zip(parameters, frames, strict=False):
            self._give(parameter, [frame], [])

    def _choices(self) -> None:
        """The members of a Literal or an Enum, wherever they stand."""
        for parameter in self._open():
            hits = sorted(
                (at, str(choice), length)
                for choice in parameter.choices
                if isinstance(choice, str)
                for at in self.free
                if (length := self._spells(at, choice))
            )
            if not hits:
                continue
            siblings = [one for one in self._open() if one.choices == parameter.choices]
            if len(siblings) > 1:
                hits = hits[:1]
            used = [at + offset for at, _, length in hits for offset in range(length)]
            self._give(parameter, list(dict.fromkeys(choice for _, choice, _ in hits)), used)

    def _spells(self, index: int, choice: str) -> int:
        """How many tokens from `index` spell `choice`."""
        token, words = self.tokens[index], parts(choice)
        if token.value == choice or (token.word == choice.lower() and token.word not in FILLER):
            return 1
        said = [self._word(index + offset) for offset in range(len(words))]
        spelled = choice.replace("_", " ").replace(" ", "").isalpha() and said[0] not in FILLER
        return len(words) if spelled and list(map(stem, said)) == list(map(stem, words)) else 0

    def _flags(self) -> None:
        """A boolean is true where it is mentioned, and false after "no" or "without"."""
        for parameter in self._open("boolean"):
            labels = parameter.labels - self.tool.name_stems
            for at in sorted(self.free):
                if self._word(at) not in FILLER and shared(labels, stems(self._word(at))):
                    denied = _NEGATIONS & {self._word(at - 1), self._word(at - 2)}
                    off = self._word(at + 1) in ("off", "false")
                    self._give(parameter, [not (denied or off)], [at])
                    break

    def _values(self) -> list[list[int]]:
        found: list[list[int]] = []
        for at in sorted(self.free):
            is_value = self.tokens[at].kind in _VALUES and self.tokens[at].value != self.tool.name
            if is_value and not (found and at <= found[-1][-1]):
                found.append(self._value_series(at))
        return found

    def _labelled(self) -> None:
        """A value beside its parameter's name."""
        for series in self._values():
            if parameter := self._label(series[0]) or self._label(series[-1]):
                self._give_tokens(parameter, series)

    def _by_type(self) -> None:
        """Other values go to the parameters of their type, in order."""
        for series in self._values():
            candidates = self._candidates(series)
            spread = [one for one in candidates if one.required or self._word(series[0] - 1) == "between"]
            spread = [
                one for one in spread if one.kind == spread[0].kind or one.kind in ("integer", "number")
            ]
            if 1 < len(series) <= len(spread) and not spread[0].many:
                for parameter, at in zip(spread, series, strict=False):
                    self._give_tokens(parameter, [at])
            else:
                any(self._give_tokens(parameter, series) for parameter in candidates)

    def _candidates(self, series: list[int]) -> list[Parameter]:
        token = self.tokens[series[0]]
        if token.kind == "number":
            # Of several numbers with defaults, the one whose description has the word beside this value.
            near = stems(f"{self._word(series[0] - 1)} {self._word(series[-1] + 1)}")
            numeric = self._open("integer", "number", "any")
            numeric.sort(key=lambda one: not shared(near, stems(one.description)))
            if (
                self._word(series[0] - 1) == "to"
                and len(numeric) > 1
                and not any(one.required for one in numeric)
            ):
                numeric.sort(key=lambda one: one.name in ("start", "low", "first", "begin"))
            return numeric
        if token.kind == "brackets":
            whole = [one for one in self._open() if one.many or one.kind in ("object", "any")]
            return whole or self._open("integer", "number", "string")
        texts = self._open("string", "any")
        if token.kind == "date":
            return sorted(texts, key=lambda one: _DATES.isdisjoint(parts(one.name)))
        if [one.kind for one in tokenize(token.value)][-1:] == ["file"]:
            return sorted(texts, key=lambda one: not one.takes_file)
        return sorted(texts, key=lambda one: (not one.required, one.takes_file))

    def _earlier_result(self) -> None:
        """In "double it", the latest result is the argument."""
        required = [one for one in self._open() if one.required and one.kind != "frame"]
        if required and self.clause.refers_back and self.context.last_results:
            if required[0].kind == "string" and len(self._phrases()) >= len(required):
                return
            self._give(required[0], [literal(text) for text in self.context.last_results], [])
