"""A review: the row to check, the rows around it, and the score."""

from __future__ import annotations

import json
from functools import partial
from typing import Any

from markupsafe import Markup

from ..labels.comparison import Comparison
from ..labels.review_state import ReviewState
from ..labels.values import is_missing, key_of, label_text
from ..tables.cell_text import first_text
from ..tables.images import image_in
from ..transcript.figures import draw_figure, figure_of
from .fragments import Fragment, box
from .html.assets import with_style
from .html.renderer import Renderer
from .tables.thumbnails import OPENED, THUMBNAIL, Thumbnails
from .templating import macro, note_fragment
from .view_kinds import ViewKind

#: The page holds this many rows behind and ahead, so that a key need not wait for the kernel.
_BEHIND, _AHEAD = 1, 4
#: What a row shows at most: characters of a value, columns, and images in one cell.
MOST_CHARACTERS, MOST_COLUMNS, MOST_IMAGES = 100_000, 200, 20
_MOST_CONFUSIONS = 8
#: Under a score: the rows on which versions disagree, and the characters of each value.
_MOST_DIFFERING, _DIFFERING_CHARACTERS = 20, 500


def _draw(renderer: Renderer, state: ReviewState) -> Fragment:
    entries, total = state.entries, len(state.queue)
    done = sum(row in entries for row in state.queue)
    facts = [f"{done:,} of {total:,} seen", f"drawn at random from {len(state.labels.frame):,} rows"]
    parts: list[Fragment | None] = [
        Fragment("heading", macro("turn.heading")(f"Review of {state.labels.column}", facts)),
        _work(renderer, state) if renderer.live else None,
        Fragment("score", macro("review.score")(state.grading(), *_confusions(state), _apart(state))),
        *(note_fragment(f"note {at}", note) for at, note in enumerate(state.notes)),
    ]
    return box("view", "nbt", [box("review", "nbt-review", parts)])


def _work(renderer: Renderer, state: ReviewState) -> Fragment:
    (at, by), total, choices = state.cursor, len(state.queue), state.labels.choices
    rows = [
        _row(renderer, state, place) for place in range(max(at - _BEHIND, 0), min(at + _AHEAD + 1, total))
    ]
    entries = state.entries
    unanswered = [
        place for place, row in enumerate(state.queue) if row not in entries or entries[row].given.skipped
    ]
    refusals = [(place, _name(state, place), why) for place, why in state.refusals.items()]
    texts = [label_text(value) for value in choices.values]
    parts = [
        Fragment("cursor", macro("review.cursor")(at, by, total)),
        box("rows", "nbt-review-rows", [*rows, Fragment("end", macro("review.end")(total, unanswered))]),
        Fragment(
            "keys", macro("review.keys")(state.number, list(choices.by_digit), choices.is_numeric, texts)
        ),
        Fragment("problems", macro("review.problems")(refusals, state.trouble, state.file is None)),
    ]
    return box("work", "nbt-review-work", parts)


def _row(renderer: Renderer, state: ReviewState, place: int) -> Fragment:
    labels, row = state.labels, state.queue[place]
    # Only the rows in the page are cached, each in the slot that it takes over from one that has left.
    cells = renderer.cached(
        state, f"row {place % (_BEHIND + _AHEAD + 1)}", place, partial(_cells, state, place)
    )
    entry, has_label = state.entries.get(row), labels.has_label[row]
    label = labels.label(row) if has_label else None
    answer = entry.key if entry and not entry.given.skipped else None
    options = [
        (digit, label_text(value), has_label and key_of(value) == key_of(label), key_of(value) == answer)
        for digit, value in labels.choices.by_digit.items()
    ]
    said = "" if entry is None else "Skipped" if answer is None else f"Your answer: {label_text(entry.value)}"
    verdict = macro("review.verdict")(
        label_text(label), "" if has_label else labels.failure(row), said, options
    )
    return Fragment(str(place), macro("review.row")(place), [cells, Fragment("verdict", verdict)])


def _cells(state: ReviewState, place: int) -> Fragment:
    cells = state.labels.cells(state.queue[place])
    shown = [(str(name), *_cell(value, OPENED, MOST_CHARACTERS)) for name, value in cells[:MOST_COLUMNS]]
    return Fragment(
        "cells", macro("review.cells")(place + 1, _name(state, place), shown, len(cells) - len(shown))
    )


def _cell(value: Any, size: tuple[int, int], characters: int) -> tuple[list[str], str]:
    """Its images, and its text."""
    members = list(value[: MOST_IMAGES + 1]) if isinstance(value, list | tuple) else [value]
    images = [_image(member) for member in members]
    if members and all(image is not None for image in images):
        addresses = [Thumbnails().get(image, size) or "" for image in images[:MOST_IMAGES]]
        if all(addresses):
            return addresses, "More images are not shown." * (len(images) > MOST_IMAGES)
    if isinstance(value, bytes) and value.startswith(b"%PDF-"):
        return [], f"A PDF of {len(value):,} bytes, which cannot be shown here."
    text = "" if is_missing(value) else first_text(value, characters)
    return [], text[:characters] + "… [cut]" * (len(text) > characters)


def _image(value: Any) -> Any:
    figure = figure_of(value)
    return image_in(value if figure is None else draw_figure(figure).png)


def comparison_html(comparison: Comparison) -> Markup:
    """What stands under the table of a score."""
    differing = comparison.disagreements()
    first = differing.iloc[:_MOST_DIFFERING, :MOST_COLUMNS]
    rows = [
        [_cell(value, THUMBNAIL, _DIFFERING_CHARACTERS) for value in row]
        for row in first.itertuples(name=None)
    ]
    html = macro("review.comparison")(comparison.verdicts(), len(differing), first.columns, rows)
    return with_style(Fragment("comparison", html).to_html())


def _name(state: ReviewState, place: int) -> str:
    return label_text(state.labels.frame.index[state.queue[place]])


def _confusions(state: ReviewState) -> tuple[list[tuple[str, str, int]], int]:
    """The commonest, and how many mistakes are of other kinds."""
    found = state.grading().confusions
    texts = [
        (label_text(json.loads(a)), label_text(json.loads(b)), n) for (a, b), n in found[:_MOST_CONFUSIONS]
    ]
    return texts, sum(count for _, count in found[_MOST_CONFUSIONS:])


def _apart(state: ReviewState) -> str:
    return f"Not scored: {', '.join(apart)}." if (apart := state.apart()) else ""


def review_text(state: ReviewState) -> str:
    confusions = (
        f"{count:,} labelled {label}, should be {answer}" for label, answer, count in _confusions(state)[0]
    )
    lines = [
        f"Review of {state.labels.column}",
        state.grading().words(),
        *confusions,
        _apart(state),
        *state.notes,
    ]
    return "\n".join(filter(None, lines))


REVIEW: ViewKind[ReviewState] = ViewKind(_draw, review_text, lambda state: True, ongoing=True)
