"""The words that the rules know. Any other must be a tool's own word or an argument."""

from __future__ import annotations

import re
from functools import lru_cache


def wordset(text: str) -> frozenset[str]:
    return frozenset(text.split())


ARTICLES = wordset("a an the my our")
PRONOUNS = wordset("it them that")
#: Prepositions that only attach a value.
LINKS = wordset("of for with using at on in as")
#: Words that change nothing about a request.
EMPTY = ARTICLES | LINKS | wordset("all also again are current is me now please thanks there were what which")
#: Words whose meaning depends on the next one.
RELATIONS = wordset(
    "about above after and before below between but by from into least most no not per to without"
)
#: Words that tell when, how or how much, and so name nothing.
NOT_NAMES = wordset(
    """january february march april may june july august september october november december monday tuesday
    wednesday thursday friday saturday sunday today tonight tomorrow yesterday spring summer autumn winter
    date default detail far full general hand order parallel reverse short time total any each every everyone
    everything everywhere someone something somewhere nobody nothing this these those here him her us you i
    or if not once twice first last next more later soon"""
)

_SYNONYMS = {
    word: family.split()[0]
    for family in (
        "add sum",
        "average mean",
        "calculate compute evaluate",
        "delete remove",
        "find search",
        "load read open",
        "model network",
        "plot draw",
        "summarise summarize summary describe",
        "train fit",
    )
    for word in family.split()
}
_PART = re.compile(r"[A-Z]?[a-z]+|[^\W\d_]+|\d+")


@lru_cache(maxsize=4096)
def stem(word: str) -> str:
    """What "shuffle", "shuffles" and "shuffling" have in common. "Shuffled" is of the past, and differs."""
    word = re.sub(r"(?<=\w{3})(?:ing|(?<!s)s)$", "", word.lower())
    return re.sub(r"(?<=\w{3})(?:ie|[ey])$|(?<=(\w))\1$", "", _SYNONYMS.get(word, word))


def parts(name: str) -> list[str]:
    """The words of a snake_case or camelCase name, in lower case."""
    return [word.lower() for word in _PART.findall(name)]
