"""One clause read as a call of one tool: each token is used up by an argument, or is left over."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from itertools import takewhile
from typing import Any

from .signatures import Parameter, Signature
from .tokens import FILE, PLACEHOLDER, Token, literal, number, sentence
from .words import ARTICLES, EMPTY, LINKS, NOT_NAMES, PRONOUNS, RELATIONS, stem, wordset

#: The value of a parameter that takes the result before it.
EARLIER = object()

#: The parameters that any text suits.
PROSE = wordset("text message body prompt")

_ANY_NUMBER = wordset("a b n x y num number numbers value values")
_NEVER_BARE = wordset("code expression")
_AFTER_VALUE = wordset("and with please")
_DATA = frozenset(map(stem, wordset("file table data dataframe frame")))
_FUNCTION_WORDS = EMPTY | RELATIONS | PRONOUNS | NOT_NAMES


class Reading:
    """`found` has each parameter's values, one for each call. `left` has what nothing accounts for."""

    def __init__(self, tool: Signature, tokens: list[Token], variables: Mapping[str, str]) -> None:
        self.tool = tool
        self.found: dict[str, list[Any]] = {}
        #: The values that were given by name, as they were typed.
        self.named: dict[str, str] = {}
        self._variables = variables
        self._labels = {label for one in tool.parameters for label in one.labels}
        self._tokens = self._with_values(tokens)
        self._free = set(range(len(self._tokens)))
        for rule in (self._named, self._flag, self._labelled, self._pointed, self._by_type, self._pronoun):
            for at in range(len(self._tokens)):
                if at in self._free:
                    rule(at)
        self.left = [self._tokens[at] for at in sorted(self._free) if not self._is_accounted_for(at)]
        self.missing = [one for one in tool.required if one.name not in self.found]
        #: The stems of its words; and of those that are neither function words nor labels.
        self.said = {stem(token.word) for token in self._tokens if token.kind == "word"}
        self.spare = {stem(word) for at in self._free if (word := self._word(at)) not in _FUNCTION_WORDS}
        self.spare &= self.said
        #: What its values stand for: "Load a.csv" speaks of a file, and of CSV.
        self.implied = {stem(one.text.rpartition(".")[2]) for one in self._tokens if one.kind == "file"}
        self.implied |= _DATA if self._has_data() else set()

    def _with_values(self, tokens: list[Token]) -> list[Token]:
        """The tokens, with words that may be values as the kinds "choice", "name" and "bare"."""
        texts = [choice for one in self.tool.parameters for choice in one.choices if isinstance(choice, str)]
        choices = {form: text for text in texts for form in (text.lower(), text.lower().replace("_", " "))}
        result, at = tokens[:1], 1
        while at < len(tokens):
            token, word = tokens[at], tokens[at].word
            ahead = (sentence(tokens[at : at + length])[:-1] for length in (3, 2, 1))
            if spelled := next((one for one in ahead if one in choices and one not in EMPTY), None):
                token = Token("choice", choices[spelled], choices[spelled])
                at += spelled.count(" ")
            elif token.kind == "word" and not self._is_known(word):
                is_name = not token.text.islower() or not token.text.replace("-", "").isalpha()
                token = replace(token, kind="name" if is_name else "bare")
            elif (
                token.kind == "word" and token.text[0].isupper() and self._is_beside_name(tokens, at, result)
            ):
                token = replace(token, kind="name")  # "The Hague" and "New York City" are not cut short.
            if token.kind in ("name", "bare") and result[-1].kind == token.kind:
                text = f"{result.pop().text} {token.text}"
                token = Token(token.kind, text, text)
            result.append(token)
            at += 1
        return result

    def _is_beside_name(self, tokens: list[Token], at: int, before: list[Token]) -> bool:
        after = [one for one in tokens[at + 1 : at + 2] if one.kind == "word" and one.text[0].isupper()]
        return before[-1].kind == "name" or any(not self._is_known(one.word) for one in after)

    def _may_be_cut(self, parameter: Parameter, at: int) -> bool:
        """Whether what follows unquoted text may belong to it: the dot of "Inc.", or "name=Ada Lovelace"."""
        token, after = self._tokens[at], self._tokens[at + 1 :]
        is_text = parameter.kind in ("string", "any") and not parameter.choices
        is_unquoted = token.kind in ("name", "bare", "named") and token.text == token.value
        if not (is_text and is_unquoted) or (parameter.takes_file and FILE.fullmatch(token.text)):
            return False
        if token.kind == "named" and (parameter.kind == "string" or number(token.text) is None):
            others = self._labels - parameter.labels
            rest = takewhile(lambda one: not one.name and stem(one.word) not in others, after)
            if any(one.kind != "mark" and one.word not in _AFTER_VALUE for one in rest):
                return True
        is_words = number(token.text) is None and not parameter.takes_file
        marks = ".!?:;()" if token.kind == "named" else ".!"
        return is_words and any(one.kind == "mark" and one.text in marks for one in after[:1])

    def _is_known(self, word: str) -> bool:
        return word in _FUNCTION_WORDS or stem(word) in self.tool.words | self._labels | _DATA

    def _word(self, at: int) -> str:
        return self._tokens[at].word if at in self._free else ""

    def _open(self) -> list[Parameter]:
        return [one for one in self.tool.parameters if one.name not in self.found]

    def _has_data(self) -> bool:
        return any(
            one.name in self.found for one in self.tool.parameters if one.takes_file or one.kind == "frame"
        )

    def _value(self, parameter: Parameter, token: Token) -> Any:
        """What a token means to a parameter, or ValueError."""
        if re.fullmatch(PLACEHOLDER, token.text):
            raise ValueError(token.text)
        if token.text.startswith("@") and parameter.kind != "frame":
            # A summary of more than one line is not the value itself.
            text = self._variables.get(token.text[1:], "\n")
            if "\n" in text:
                raise ValueError(token.text)
            token = Token("named", text, literal(text))
        if token.kind == "named" and token.text in ("None", "null") and not parameter.required:
            return None
        if token.kind == "named" and token.text == token.value and parameter.kind == "any":
            amount = None if re.match(r"0\d", token.text) else number(token.text)
            truth = {"true": True, "false": False}.get(token.text.lower(), token.text)
            return parameter.convert(truth if amount is None else amount)
        as_typed = token.kind == "number" and parameter.kind == "string"
        return parameter.convert(token.text if as_typed else token.value)

    def _give(self, parameter: Parameter, series: list[int], *used: int) -> bool:
        if self._may_be_cut(parameter, series[-1]):
            return False
        try:
            values = [self._value(parameter, self._tokens[at]) for at in series]
        except ValueError:
            return False
        if parameter.many and len(values) > 1:
            values = [[item for value in values for item in value or ()]]
        elif len(values) > 1 and self._tokens[series[0]].kind == "bare":
            return False
        self.found[parameter.name] = values
        self._free -= {*range(series[0], series[-1] + 1), *used}
        return True

    def _series(self, first: int, kind: str = "") -> list[int]:
        """The items of "1, 2 and 3". Names need the "and", since "Paris, France" is one place."""
        series, kind, at = [first], kind or self._tokens[first].kind, first + 1
        while self._word(at) in (",", "and"):
            at += 1
            if at in self._free and self._tokens[at].kind == kind:
                series.append(at)
                at += 1
        return series[:1] if kind in ("name", "bare") and self._word(series[-1] - 1) != "and" else series

    def _label(self, at: int, step: int) -> tuple[Parameter | None, list[int]]:
        """The parameter that the words from `at` on, or back, name; and those words."""
        named, used = self._open(), list[int]()
        while at and (word := self._word(at)) and word not in ARTICLES:
            if not (narrowed := [one for one in named if stem(word) in one.labels]):
                break
            named, used, at = narrowed, [*used, at], at + step
        return (named[0], used) if used and len(named) == 1 else (None, [])

    def _before(self, at: int) -> int:
        """The place of the word that leads to `at`, past an article."""
        return at - 1 - (self._word(at - 1) in ARTICLES)

    def _named(self, at: int) -> None:
        """`name=value`."""
        parameter = next((one for one in self._open() if one.name == self._tokens[at].name), None)
        if parameter:
            series = self._series(at, "number" if parameter.kind in ("integer", "number") else "none")
            series = series[:-1] if series[1:] and self._label(series[-1] + 1, 1)[0] else series
            if self._give(parameter, series) and len(series) == 1:
                self.named[parameter.name] = self._tokens[at].text

    def _flag(self, at: int) -> None:
        """ "With shuffling", or "without"."""
        parameter, used = self._label(at, 1)
        lead = self._word(at - 1)
        if parameter and parameter.kind == "boolean" and lead in ("with", "without", "no", "not"):
            self.found[parameter.name] = [lead == "with"]
            self._free -= {at - 1, *used}

    def _labelled(self, at: int) -> None:
        """A value beside its parameter's name: "a rate of 0.1", "50 epochs"."""
        kind, series = self._tokens[at].kind, self._series(at)
        if kind in ("word", "mark", "named"):
            return
        parameter, used = self._label(at - 1, -1)
        if not parameter and kind == "number" and self._word(at - 1) in ("of", "is"):
            parameter, used = self._label(at - 2, -1)
        is_unit = kind == "number" and self._word(series[-1] + 1) not in _FUNCTION_WORDS
        following, words = self._label(series[-1] + 1, 1) if is_unit else (None, [])
        if parameter and parameter.kind != "frame":
            # In "the column names", the second word is no value.
            lead = self._word(used[-1] - 1)
            introduced = parameter.name in RELATIONS | LINKS or lead in LINKS | {"and", ","}
            if kind != "bare" or (introduced and " " not in self._tokens[at].text):
                self._give(parameter, series[:-1] if following and series[1:] else series, *used)
        elif following and following.kind in ("integer", "number", "any"):
            points = self._word(at - 1) in following.pointers | {"from"}
            self._give(following, series, *words, *[at - 1] * points)

    def _pointed(self, at: int) -> None:
        """A value after a preposition that the tool has for one parameter: "below 100", "to LAX"."""
        lead, kind = self._word(self._before(at)), self._tokens[at].kind
        pointed = [one for one in self._takers(at) if lead in one.pointers]
        if kind == "bare":  # "In paris" for a city, but not "of gold" for a stock.
            pointed = [one for one in pointed if one.required and self._word(at - 1) in one.own_pointers]
        # "In 2013" is no month.
        if len(pointed) == 1 and not (kind == "number" and lead in LINKS - {"of"}):
            self._give(pointed[0], self._series(at), self._before(at))

    def _by_type(self, at: int) -> None:
        """A value that only one parameter can take; or "2 and 3" for two that need one each."""
        token, series, before = self._tokens[at], self._series(at), self._before(at)
        lead, takers, name = self._word(before), self._takers(at), self.tool.name_words
        plain = token.kind in ("choice", "file", "variable", "brackets")
        needed = [one for one in takers if one.required or (token.kind == "quoted" and one.name in PROSE)]
        takers = needed or (takers if plain else [])
        by_name = any(one.word == self.tool.name.lower() for one in self._tokens[:at])
        if token.kind == "quoted":
            is_file = bool(FILE.fullmatch(token.value))
            takers = [one for one in takers if one.takes_file == is_file] or takers
        elif token.kind == "number" and (lead in LINKS or takers[1:]) and not by_name:
            takers = [one for one in takers if one.name in _ANY_NUMBER or one.many]
        elif token.kind in ("name", "bare"):
            # Only the object of the tool's name: "Greet Ada", or "the weather for Oslo" if that is a noun.
            is_noun = token.kind == "name" and (name[0] == "get" or name[0] != self.tool.verb)
            noun = self._word(at - 1 - (is_noun and lead in ("of", "for")))
            ends = self._word(series[-1] + 1) in ("", *LINKS, ".", "?", "!")
            takers = takers if ends and stem(noun) == stem(name[-1]) else []
        # "Add the weather to @flights" names what is added; "delete from a.csv" does not.
        acts_on = before > 1 and stem(self._word(before - 1)) in self.tool.words - _DATA
        is_data = token.kind in ("file", "variable") and lead in ("to", "from", "in")
        if not acts_on if is_data else lead in RELATIONS:
            return
        if len(takers) == 1:
            self._give(takers[0], series, *[before] * is_data)
        elif len(takers) == len(series) and all(
            self._give(one, [item]) for one, item in zip(takers, series, strict=True)
        ):
            self._free -= {*range(at, series[-1])}

    def _takers(self, at: int) -> list[Parameter]:
        """The parameters that could take a value which has no label."""
        token, after = self._tokens[at], self._word(self._series(at)[-1] + 1)
        # The 3 of "the 3 worst months" counts something, so only a count of what the tool makes takes it.
        is_counting = token.kind == "number" and after.isalpha() and after not in _FUNCTION_WORDS
        if is_counting and self._word(0) != "is":
            is_product = stem(after) == stem(self.tool.name_words[-1])
            return [one for one in self._open() if is_product and one.name == "count"]
        return [one for one in self._open() if _can_take(one, token)]

    def _pronoun(self, at: int) -> None:
        takers = [one for one in self._open() if one.required or one.kind == "frame"]
        if self._word(at) in PRONOUNS and len(takers) == 1:
            self.found[takers[0].name] = [EARLIER]
            self._free.remove(at)

    def _is_accounted_for(self, at: int) -> bool:
        token, word = self._tokens[at], self._word(at)
        if token.kind == "mark" or word in EMPTY or (at == 0 and word == self.tool.name.lower()):
            return True
        if word in PRONOUNS:
            return at == 1 or self._word(at - 1) == "is"
        if word in RELATIONS:
            ahead = next(
                later for later in range(at + 1, len(self._tokens) + 1) if self._word(later) not in EMPTY
            )
            follows = self._tokens[ahead].word if self._tokens[ahead:] else ""
            joins = ahead not in self._free and (word == "and" or (word == "but" and follows in RELATIONS))
            joins |= word == "and" and follows in RELATIONS
            return joins or (word, stem(self._word(ahead))) in self.tool.pairs
        if any(stem(word) in one.labels for one in self._open()):
            return at == 0 or stem(word) in map(stem, self.tool.name_words)
        # "The file a.csv", but not "the table in a.csv".
        names_value = stem(word) in _DATA and at + 1 not in self._free and self._has_data()
        return names_value or stem(word) in self.tool.words | self._labels


def _can_take(parameter: Parameter, token: Token) -> bool:
    kind, text = parameter.kind, parameter.kind in ("string", "any") and not parameter.choices
    match token.kind:
        case "number":
            return kind in ("integer", "number", "any")
        case "choice":
            return token.value in parameter.choices
        case "file":
            return text and (parameter.takes_file or parameter.words[-1] in ("source", "destination", "data"))
        case "quoted":
            return text or token.value in parameter.choices
        case "brackets":
            return parameter.many or kind in ("object", "any")
        case "sum":
            return text and parameter.name == "expression"
        case "variable":
            return kind == "frame" or parameter.required
        case "name" | "bare":
            loose = token.kind == "bare" and (" " in token.text or token.text.endswith(("ly", "ed", "ing")))
            named = parameter.name not in _NEVER_BARE | _ANY_NUMBER and not parameter.takes_file
            return text and named and not loose
    return False
