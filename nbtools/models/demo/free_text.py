"""Text arguments that the prompt neither quotes nor names."""

from __future__ import annotations

import itertools
import math
import re

from .reading import SEPARATORS, Reading
from .signatures import EXACT, Parameter
from .tokens import sentence
from .words import FILLER, VAGUE_STEMS, parts, shared, stem, stems, with_synonyms, wordset

_PROSE = wordset("text message sentence question query prompt phrase task request instructions input note")
_GROUPINGS = wordset("by group column key sort order field")
_KINDS_OF_TEXT = wordset("word string sentence phrase")
_PLACING = wordset("in inside under of for from about at to")
_MANNERS = wordset("current detail full general total parallel order short brief fun once someone something")
_NO_NAME_AFTER = {*wordset(". ? ! the a an this"), "\n"}


class TextReading(Reading):
    """The rules for loose words."""

    def _after_colon(self) -> None:
        """In "count the words: to be or not to be", all that follows the colon is the text."""
        colon = next((at for at in sorted(self.free) if self._word(at) == ":"), len(self.tokens))
        rest = [at for at in sorted(self.free) if at > colon]
        prose = [one for one in self._open("string", "any") if _is_prose(one)]
        if prose and len(rest) > 1 and all(self.tokens[at].kind != "quoted" for at in rest):
            self._give(prose[0], [self._text(rest)], rest)

    def _loose_words(self) -> None:
        """What is left of the sentence is the text: the "Paris" of "what is the weather in Paris?"."""
        for series in sorted(self._phrases(), key=lambda series: not self._is_introduced(series[0])):
            parameters = [
                one for one in self._open("string", "any") if not one.choices and one.name not in EXACT
            ]
            label = self._label(series[0][0])
            if label in parameters:
                parameters = [label]
            elif not self._stands_out(series[0]):
                by = self._word(series[0][0] - 1) == "by"
                parameters = [
                    one
                    for one in parameters
                    if one.required
                    or (by and _GROUPINGS & set(parts(one.name)))
                    or self._is_object(series[0], one)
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
        if len(rest) > 2 and self._word(start) == "the" and self._word(start + 1) in _KINDS_OF_TEXT:
            rest = rest[2:]
        self._give(parameter, [self._text(rest).rstrip(" ,;\n")], rest)

    def _is_introduced(self, phrase: list[int]) -> bool:
        """Whether words come after the request's verb, and so are likelier to be a value."""
        before = stems(sentence(self.tokens[: phrase[0]][:50]))
        return bool(shared(before, self.own_words)) or self._stands_out(phrase)

    def _is_object(self, phrase: list[int], parameter: Parameter) -> bool:
        """Whether words say what a tool acts on, as the "data" of "list the files in data" does."""
        at = phrase[0] - 1 - (self._word(phrase[0] - 1) in ("the", "my", "our"))
        is_subject = parameter.names_a_thing or shared(parameter.labels, self.tool.description_stems)
        return (
            self._word(at) in _PLACING
            and self._word(phrase[0]) not in _MANNERS
            and parameter.kind == "string"
            and bool(is_subject)
        )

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
            separated = [at for at in listed if SEPARATORS & {self._word(at - 1), self._word(at + 1)}]
            content = sorted({*content, *separated}) or listed
        if not content and any(one.required and not one.takes_file for one in self._open("string")):
            unnamed = with_synonyms(self.names) | VAGUE_STEMS
            content = [at for at in free[-2:] if self._is_content(at, unnamed) and self._is_listed(at)]
            content = content or [at for at in free[1:] if self._is_greeting(at)]
        found: list[list[list[int]]] = []
        for at in content:
            last = found[-1][-1][-1] if found else None
            between = [] if last is None else [self._word(index) for index in range(last + 1, at)]
            if last is not None and between in ([], ["of"], ["of", "the"]):
                found[-1][-1] += range(last + 1, at + 1)
            elif between and between[0] in SEPARATORS and set(between) <= SEPARATORS | {"the", "in", "for"}:
                found[-1].append([at])
            else:
                found.append([[at]])
        return found

    def _is_greeting(self, index: int) -> bool:
        """Whether a word is the "hello" of "reverse hello", which elsewhere is filler."""
        return self._word(index) in ("hello", "hi") and stem(self._word(index - 1)) in self.names - {"say"}

    def _is_listed(self, index: int) -> bool:
        """Whether the description has the word in a list, as in "cats, dogs or fish"."""
        word = re.escape(self._word(index))
        return bool(re.search(rf"\bor {word}\b|\b{word}(?: or |(?:, \w+)+,? or )", self.tool.summary.lower()))

    def _is_content(self, index: int, own_words: set[str]) -> bool:
        token, before = self.tokens[index], self._word(index - 1)
        if token.kind != "word":
            return token.kind == "number"
        if token.word == "a":
            return self._word(index + 1) in SEPARATORS
        if token.word == self.tool.name.lower() or token.word in FILLER or stem(token.word) in self.names:
            return False
        # "JFK" is a value even if the description has it, but "the CSV" is not.
        proper = index > 0 and token.text[0].isupper() and before not in _NO_NAME_AFTER
        labelled = any(stem(before) in one.labels - self.tool.name_stems for one in self._open("string"))
        return proper or labelled or "_" in token.text or not shared({stem(token.word)}, own_words)


def _is_prose(parameter: Parameter) -> bool:
    return not parameter.many and not _PROSE.isdisjoint(parts(parameter.name))
