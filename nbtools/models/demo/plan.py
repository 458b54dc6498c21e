"""Which tools a prompt asks for, and in what order."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Literal

from .signatures import Signature
from .sums import reworded
from .tokens import Token, sentence, tokenize
from .words import FILLER, PRONOUNS, VAGUE_STEMS, parts, shared, stem, stems, with_synonyms, wordset

_JOINS = {*wordset(", ; . ? ! & and but"), "\n"}
_THEN = re.compile(
    r"(?:then|afterwards?|finally|after that|(?:when|once) (?:it|that|they)(?:'s|'re| is| are| has| have)? "
    r"(?:done|finished|finishes|finish|ready)) "
)
_REMARK = re.compile(r"(?:please )?(?:tell|let me|let us|report|explain|say|keep me|thanks?|what|which|how) ")
_REFUSAL = re.compile(
    r"(?:(?:please|now|ok|okay|actually|just|no|so|i|you|we|let's) )*"
    r"(?:don't|dont|do not|never|not|no need to|shouldn't|should not|must not) (?!forget )"
)
_QUESTION = re.compile(
    r"(?:(?:please|so|can you|tell me|explain) )*"
    r"(?:what (?:does|do|would|will|can) .*(?:do|mean|take|need|expect) $|what .*does $"
    r"|how .*works? $|how (?:do i|can i|to) (?:use|call) |(?:what|which) (?:parameters|arguments) "
    r"|(?:what is|what's|describe|about|help) .*(?:tool|function) (?:for )?$|(?:explain|help) (?:\w+ ){1,3}$"
    r"|why did .*fail|(?:did|have) you )"
)
_LOOK = re.compile(r"(?:what's in|what is in|show(?: me)?) (?:the )?_ ")
_STOPS = wordset("cancel stop abort kill halt")
_CONDITIONS = wordset("if when once should whenever")
_NAMED = 2.0  # The score from which a piece of the prompt is taken to name a tool.

Wish = Literal["call", "refrain", "describe"]


@dataclass
class Clause:
    """A stretch of the prompt, the tool that it speaks of, if any, and what it wants done with that tool."""

    tool: Signature | None
    tokens: list[Token]
    prompt: str
    wish: Wish = "call"

    @property
    def text(self) -> str:
        return self.prompt[self.tokens[0].start : self.tokens[-1].end].strip(" ,;.\n")

    @property
    def refers_back(self) -> bool:
        # The "it" of "what time is it" stands for nothing.
        return not PRONOUNS.isdisjoint(sentence(self.tokens).removesuffix("is it ").split())


@dataclass(frozen=True)
class Plan:
    """The clauses of one step run together. `stop_if` holds the stems of a "cancel it if …"."""

    steps: list[list[Clause]]
    stop_if: set[str] | None


def make_plan(prompt: str, tools: list[Signature]) -> Plan:
    pieces, stop_if = _without_stop_rule(_pieces(tokenize(prompt)))
    groups: list[list[list[Token]]] = [[]]
    for piece in pieces:
        if length := _then_length(piece[_lead(piece) :]):
            groups.append([])
            piece = piece[_lead(piece) + length :]
        if _lead(piece) < len(piece):
            groups[-1].append(reworded(piece, tools, prompt))
    steps = [step for group in groups if group for step in _steps(group, prompt, tools)]
    return Plan(
        steps[:1] + [step for step in steps[1:] if step[0].tool or not _is_remark(step[0].tokens)], stop_if
    )


def _lead(piece: list[Token]) -> int:
    """How many commas and "and"s a piece starts with."""
    return next((index for index, token in enumerate(piece) if token.word not in _JOINS), len(piece))


def _then_length(tokens: list[Token]) -> int:
    match = _THEN.match(sentence(tokens[:6]))
    return len(match[0].split()) if match else 0


def _is_remark(piece: list[Token]) -> bool:
    return bool(_REMARK.match(sentence(piece[_lead(piece) :][:3])))


def _pieces(tokens: list[Token]) -> list[list[Token]]:
    """The prompt cut before each comma, full stop, "and" and "then"."""
    pieces: list[list[Token]] = [[]]
    for index, token in enumerate(tokens):
        starts = token.word in _JOINS or (token.kind == "word" and _then_length(tokens[index : index + 6]))
        if starts and pieces[-1] and pieces[-1][-1].word not in _JOINS:
            pieces.append([])
        pieces[-1].append(token)
    return pieces


def _without_stop_rule(pieces: list[list[Token]]) -> tuple[list[list[Token]], set[str] | None]:
    """Take out "cancel it if it diverges" or "if it diverges, stop it"."""
    for index, piece in enumerate(pieces):
        words = [token.word for token in piece]
        verb = next((at for at, word in enumerate(words) if word in _STOPS), None)
        if verb is None or {"not", "don't", "never"} & set(words[:verb]):
            continue
        before = pieces[index - 1] if index else []
        condition = next((at for at, word in enumerate(words) if word in _CONDITIONS), None)
        if condition is not None:
            rule, kept = piece[condition:], [*pieces[:index], piece[: min(verb, condition)]]
        elif any(token.word in _CONDITIONS for token in before[_lead(before) :][:1]):
            rule, kept = before, pieces[: index - 1]
        else:
            continue
        return kept + pieces[index + 1 :], stems(sentence(rule)) - {stem(word) for word in _STOPS}
    return pieces, None


def _steps(pieces: list[list[Token]], prompt: str, tools: list[Signature]) -> list[list[Clause]]:
    """Join the pieces between two "then"s into clauses: a new one starts where another tool is named."""
    runs: list[list[Token]] = [[]]
    wishes: dict[int, Wish] = {}
    named: Signature | None = None
    for piece in pieces:
        tool, score = _best(piece, tools)
        wish = _wish(piece, tool)
        turns = wish != wishes.get(len(runs) - 1, "call")
        if tool and score >= _NAMED and (not named or turns or _starts_anew(piece, tool, named)):
            runs += [[]] if named else []
            named, wishes[len(runs) - 1] = tool, wish
        elif tool and not named and len(runs) - 1 not in wishes:
            wishes[len(runs) - 1] = wish
        elif runs[-1] and _is_remark(piece) and (named or _best(runs[-1][:50], tools)[0]):
            runs[-1] += [token for token in piece if token.kind == "named"]
            continue
        runs[-1] += piece
    steps: list[list[Clause]] = [[]]
    for index, run in enumerate(runs):
        clause = Clause(_best(run, tools)[0], run[_lead(run) :], prompt, wishes.get(index, "call"))
        if steps[-1] and _needs_result(clause, steps[-1][-1]):
            steps.append([])
        steps[-1].append(clause)
    return steps


def _wish(piece: list[Token], tool: Signature | None) -> Wish:
    words = piece[_lead(piece) :][:30]
    if _REFUSAL.match(sentence(words)):
        return "refrain"
    is_its_verb = tool and words and shared(stems(words[0].word), with_synonyms(tool.name_stems))
    has_values = any(token.kind not in ("word", "mark") and token.text[0] != "`" for token in words)
    return "describe" if _QUESTION.match(sentence(words)) and not (is_its_verb or has_values) else "call"


def _starts_anew(piece: list[Token], tool: Signature, current: Signature) -> bool:
    """Whether a piece that names `tool` asks for a call, and does not just give `current` an argument."""
    first = next((token for token in piece[_lead(piece) :] if token.word not in FILLER), piece[0])
    opening = stems(sentence(piece[piece.index(first) :][: 2 if first.word == "say" else 1]))
    if shared(with_synonyms(opening), tool.name_stems):
        return True
    names = {stem(token.name or token.word) for token in piece}
    return tool is not current and not any(one.labels & names for one in current.parameters)


def _needs_result(clause: Clause, previous: Clause) -> bool:
    """Whether "and" means "then", as in "load a.csv and summarise it"."""
    if not clause.tool or not previous.tool or clause.tool is previous.tool:
        return False
    if previous.tool.takes_frame or previous.refers_back or previous.wish != "call":
        return False
    attached = any(token.kind == "variable" for token in clause.tokens)
    needs = any(one.required for one in clause.tool.parameters)
    return (needs and clause.refers_back) or (clause.tool.takes_frame and not attached)


def _best(tokens: list[Token], tools: list[Signature]) -> tuple[Signature | None, float]:
    said = stems(sentence(tokens))
    if any(token.kind == "file" for token in tokens) and _LOOK.fullmatch(sentence(tokens)):
        said |= stems("read")
    has_sum = any(token.kind == "sum" for token in tokens)
    scores = [_score(tool, tokens, said) + 3 * (has_sum and tool.takes_expression) for tool in tools]
    top = max(scores, default=0.0)
    return (tools[scores.index(top)] if top >= 1 else None), top


def _score(tool: Signature, tokens: list[Token], said: set[str]) -> float:
    """A word of the name counts 3, its synonym 2, and a word of the description 1; the rest breaks ties."""
    name = tool.name_stems - VAGUE_STEMS or tool.name_stems
    hits = shared(name, said)
    alike = shared(name - hits, with_synonyms(said))
    described = shared(tool.description_stems - VAGUE_STEMS - name, with_synonyms(said))
    score = 3.0 * len(hits) + 2 * len(alike) + min(len(described), 1) + 0.3 * min(len(described), 3)
    score += 2 * any(token.kind == "named" and tool.parameter(token.name) for token in tokens)
    if len(hits) == len(name) and any(str(token.value).lower() == tool.name.lower() for token in tokens):
        score += 2
    elif any(token.value == tool.name and token.text.startswith("`") for token in tokens):
        score += 5
    if not score:
        return 0
    verb = next((words for token in tokens if (words := stems(token.word) - VAGUE_STEMS)), set())
    score += 2.5 * bool(shared(name, with_synonyms(verb))) - 0.1 * min(len(name - hits - alike), 2)
    # Only the order tells `miles_to_km` from `km_to_miles`.
    spoken = [stem(token.word) for token in tokens if stem(token.word) in hits]
    score += 0.05 * (
        len(hits) > 1 and spoken == [word for word in map(stem, parts(tool.name)) if word in hits]
    )
    kinds = {token.kind for token in tokens}
    fits = ("file" in kinds and any(one.takes_file for one in tool.parameters)) or (
        "variable" in kinds and tool.takes_frame
    )
    return score + 0.5 * fits * (score >= _NAMED)
