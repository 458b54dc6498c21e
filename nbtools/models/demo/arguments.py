"""A tool's arguments, read from the clause that asks for it."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from .plan import Clause, sentence
from .quoting import code
from .signatures import Parameter, Signature
from .tokens import Token, literal, number, tokenize
from .words import FILLER, VAGUE_STEMS, parts, shared, stem, stems, with_synonyms, wordset

MAX_CALLS = 50

_SEPARATORS = wordset(", and or &")
_LINKS = wordset("of is to as at the a an called named :")
_NEGATIONS = wordset("no not without don't never disable skip")
_PROSE = wordset("text message sentence question query prompt phrase task request instructions input note")
_DATES = wordset("date day time start end since until when")
_EXACT = wordset("code expression expr formula")  # Never guessed from loose words.
_GROUPINGS = wordset("by group column key sort order field")
_NO_NAME_AFTER = {*wordset(". ? ! the a an this"), "\n"}
_VALUES = ("number", "quoted", "file", "date", "sum", "brackets")


class Unclear(Exception):
    """The prompt does not say how to call the tool. The message, in Markdown, says what to write."""


@dataclass(frozen=True)
class Context:
    """What "it" and `@name` can mean: DataFrame references, the latest last, and the last short result."""

    frames: list[str] = field(default_factory=list)
    fresh_frames: list[str] = field(default_factory=list)
    values: dict[str, str] = field(default_factory=dict)
    last_results: list[str] = field(default_factory=list)


def read_arguments(tool: Signature, clause: Clause, context: Context) -> list[dict[str, Any]]:
    """The arguments of each call: "for 1, 2 and 3" gives three. Raises `Unclear`."""
    found = _Reading(tool, clause, context).read()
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


class _Reading:
    """The rules, surest first. Each takes the tokens that it uses, so that no later rule reads them again."""

    def __init__(self, tool: Signature, clause: Clause, context: Context) -> None:
        self.tool, self.clause, self.context = tool, clause, context
        self.tokens = [self._with_value(token) for token in clause.tokens]
        self.free = set(range(len(self.tokens)))
        self.found: dict[str, list[Any]] = {}
        self.names = tool.name_stems.union(*(one.labels for one in tool.parameters))
        self.own_words = self.names | with_synonyms(tool.name_stems) | tool.description_stems | VAGUE_STEMS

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
        if not parameter.many and parameter.kind != "any":
            values = [item for value in values for item in (value if isinstance(value, list) else [value])]
        return bool(values) and self._give(parameter, values, used)

    def _word(self, index: int) -> str:
        return self.tokens[index].word if 0 <= index < len(self.tokens) else ""

    def _series(self, first: int, belongs: Callable[[int], bool]) -> list[int]:
        """The items of "1, 2 and 3" or "1 2 3", from its first one."""
        series = [first]
        while True:
            at = series[-1] + 1
            while self._word(at) in _SEPARATORS:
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
                after if self._word(index + 1) in _SEPARATORS else []
            )  # "size 5 seed 3": seed labels the 3.
        for at in [*after, *before]:
            word = self._word(at)
            named = [one for one in self._open() if word and stem(word) in one.labels]
            if len(named) > 1:
                pair = stems(f"{self._word(at - 1)} {word} {self._word(at + 1)}")
                named.sort(key=lambda one: -len(one.labels & pair))
            if named and word not in ("a", "and") and named[0].kind not in ("boolean", "frame"):
                return named[0]
        return None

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

    def _after_colon(self) -> None:
        """In "count the words: to be or not to be", all that follows the colon is the text."""
        colon = next((at for at in sorted(self.free) if self._word(at) == ":"), len(self.tokens))
        rest = [at for at in sorted(self.free) if at > colon]
        prose = [one for one in self._open("string", "any") if _is_prose(one)]
        if prose and len(rest) > 1 and all(self.tokens[at].kind != "quoted" for at in rest):
            self._give(prose[0], [self._text(rest)], rest)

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

    def _loose_words(self) -> None:
        """What is left of the sentence is the text: the "Paris" of "what is the weather in Paris?"."""
        for series in sorted(self._phrases(), key=lambda series: not self._is_introduced(series[0])):
            parameters = [
                one for one in self._open("string", "any") if not one.choices and one.name not in _EXACT
            ]
            label = self._label(series[0][0])
            if label in parameters:
                parameters = [label]
            elif not self._stands_out(series[0]):
                by = self._word(series[0][0] - 1) == "by"
                parameters = [
                    one for one in parameters if one.required or (by and _GROUPINGS & set(parts(one.name)))
                ]
            # Several loose words are no file name.
            parameters.sort(key=lambda one: one.takes_file)
            if not parameters or (parameters[0].takes_file and len(series[0]) > 1):
                continue
            required = [one for one in parameters if one.required]
            if _is_prose(parameters[0]) and len(required) <= 1:
                self._give_prose(parameters[0], series[0][0])
            elif 1 < len(series) <= len(required) and not required[0].many:
                for parameter, phrase in zip(required, series, strict=False):
                    self._give(parameter, [self._text(phrase)], phrase)
            else:
                self._give(parameters[0], [self._text(phrase) for phrase in series], [])

    def _give_prose(self, parameter: Parameter, start: int) -> None:
        while start - 1 in self.free and self._word(start - 1) in wordset("the a an hello hi how what why"):
            start -= 1
        rest = list(itertools.takewhile(self.free.__contains__, itertools.count(start)))
        self._give(parameter, [self._text(rest).rstrip(" ,;\n")], rest)

    def _is_introduced(self, phrase: list[int]) -> bool:
        """Whether words come after the request's verb, and so are likelier to be a value."""
        before = stems(sentence(self.tokens[: phrase[0]][:50]))
        return bool(shared(before, self.own_words)) or self._stands_out(phrase)

    def _stands_out(self, phrase: list[int]) -> bool:
        """Whether words look enough like a value to replace a default."""
        text = self.tokens[phrase[0]].text
        return "_" in text or (phrase[0] > 0 and text[0].isupper())

    def _phrases(self) -> list[list[list[int]]]:
        """Runs of words that are neither filler nor the tool's own. "a, b and c" is one series."""
        free = sorted(self.free)
        # A description may list the values, so its words count after the last "for" or "by" if no others do.
        lead = max((at for at in free if self._word(at) in ("by", "for", "in", "about")), default=math.inf)
        listed = [at for at in free if at > lead and self._is_content(at, self.names)]
        content = [at for at in free if self._is_content(at, self.own_words)]
        if set(content) <= set(listed):
            separated = [at for at in listed if _SEPARATORS & {self._word(at - 1), self._word(at + 1)}]
            content = sorted({*content, *separated}) or listed
        if not content and any(one.required and not one.takes_file for one in self._open("string")):
            unnamed = with_synonyms(self.names) | VAGUE_STEMS
            content = [at for at in free[-2:] if self._is_content(at, unnamed) and self._is_listed(at)]
        found: list[list[list[int]]] = []
        for at in content:
            last = found[-1][-1][-1] if found else None
            between = [] if last is None else [self._word(index) for index in range(last + 1, at)]
            if last is not None and between in ([], ["of"], ["of", "the"]):
                found[-1][-1] += range(last + 1, at + 1)
            elif between and between[0] in _SEPARATORS and set(between) <= _SEPARATORS | {"the", "in", "for"}:
                found[-1].append([at])
            else:
                found.append([[at]])
        return found

    def _is_listed(self, index: int) -> bool:
        """Whether the description has the word in a list, as in "cats, dogs or fish"."""
        word = re.escape(self._word(index))
        return bool(re.search(rf"\bor {word}\b|\b{word}(?: or |(?:, \w+)+,? or )", self.tool.summary.lower()))

    def _is_content(self, index: int, own_words: set[str]) -> bool:
        token, before = self.tokens[index], self._word(index - 1)
        if token.kind != "word":
            return token.kind == "number"
        if token.word == "a":
            return self._word(index + 1) in _SEPARATORS
        if token.word == self.tool.name.lower() or token.word in FILLER or stem(token.word) in self.names:
            return False
        # "JFK" is a value even if the description has it, but "the CSV" is not.
        proper = index > 0 and token.text[0].isupper() and before not in _NO_NAME_AFTER
        labelled = any(stem(before) in one.labels - self.tool.name_stems for one in self._open("string"))
        return proper or labelled or "_" in token.text or not shared({stem(token.word)}, own_words)

    def _text(self, indices: list[int]) -> str:
        return self.clause.prompt[self.tokens[indices[0]].start : self.tokens[indices[-1]].end]


def _is_prose(parameter: Parameter) -> bool:
    return not parameter.many and not _PROSE.isdisjoint(parts(parameter.name))
