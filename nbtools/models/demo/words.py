"""English words, reduced so that "summarise", "summarizing" and "summary" compare equal."""

from __future__ import annotations

import re
from functools import lru_cache


def wordset(text: str) -> frozenset[str]:
    return frozenset(text.split())


FILLER = wordset(
    """a about after again against all also am an and any are as at be been below between but by called can
    could did do does each every for from given has have hello here hey hi how how's i i'd if in into is it
    it's its just let let's like many me much my named need no not now of ok okay on one onto or our out over
    per please right s should so some tell than thank thanks that the their them then there these they this
    those to today under up us use using via want was we were what what's whats when where whether which who
    why will with without would you your"""
)
# Words that many tools' names and descriptions share, and that say little about any one of them.
VAGUE = wordset("background call get give make number result return run say show start task tool value work")
PRONOUNS = wordset("it its them that those result results")

_SYNONYMS = (
    "add addition sum plus total",
    "average mean avg",
    "calculate calculator compute evaluate",
    "delete remove drop",
    "divide division quotient div",
    "find search look lookup",
    "load read open import",
    "maximum max largest biggest highest",
    "minimum min smallest lowest",
    "modulo mod remainder",
    "multiply multiplication times product mul",
    "plot chart draw graph visualise",
    "power pow exponent raise",
    "reverse backwards",
    "subtract minus difference sub",
    "summarise describe overview statistics stats",
    "train fit",
)
_SUFFIXES = (
    *("isation", "ization", "ising", "izing", "ation", "ating", "ised", "ized", "ises", "izes", "ator"),
    *("ated", "ates", "ise", "ize", "ate", "ing", "ies", "ied", "ion", "ed", "es", "ly", "s"),
)
_GREETING = re.compile(r"\bsays? (?:hello|hi|hey)\b")
_PART = re.compile(r"[A-Z]?[a-z]+(?:'[a-z]+)?|[^\W\d_]+")


@lru_cache(maxsize=4096)
def stem(word: str) -> str:
    word = word.lower().removesuffix("'s")
    for suffix in _SUFFIXES:
        if word.endswith(suffix) and len(word) - len(suffix) >= 3 and not word.endswith("ss"):
            word = word.removesuffix(suffix)
            break
    if len(word) > 3 and (word[-1] in "ey" or word[-1] == word[-2]):
        word = word[:-1]
    return word


def parts(text: str) -> list[str]:
    """The words of a sentence, a snake_case name or a camelCase name, in lower case."""
    return [word.lower() for word in _PART.findall(text)]


def stems(text: str) -> set[str]:
    """The stems of the words that carry meaning."""
    # "Hello" alone is filler, since so many prompts open with it.
    words = _GREETING.sub("greet", " ".join(parts(text))).split()
    return {stem(word) for word in words if word not in FILLER}


VAGUE_STEMS = frozenset(map(stem, VAGUE))
_FAMILIES = {stem(word): stems(family) for family in _SYNONYMS for word in family.split()}


def with_synonyms(words: set[str]) -> set[str]:
    return words.union(*(_FAMILIES.get(word, ()) for word in words))


def related(one: str, other: str) -> bool:
    """Whether two stems are the same, or one is the other with an ending, as "divergenc" is of "diverg"."""
    return one == other or (
        min(len(one), len(other)) >= 5 and (one.startswith(other) or other.startswith(one))
    )


def shared(these: set[str], those: set[str]) -> set[str]:
    """The stems among `these` that are related to one of `those`."""
    return {word for word in these if word in those or any(related(word, other) for other in those)}
