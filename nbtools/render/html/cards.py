"""A tool call as a card."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import Literal, Protocol

from markupsafe import Markup

from ...prompts.code_blocks import fenced
from ...transcript.approval import Approval
from ...transcript.call import Call
from ...transcript.failures import Explanation, describe
from ...transcript.items import Items
from ...transcript.search_state import SearchState
from ...transcript.turn import TurnRecord
from ...transcript.watched import Watched
from ..charts.charts import PacedCharts, charts_of
from ..charts.overlaid import overlaid_charts
from ..fragments import Fragment, box, wrapped
from ..markdown.stream import render_markdown
from ..quantities import call_spending, call_state, counted, item_counts, mark_of, read_bar
from ..tables.table import is_tabular
from ..templating import macro, note_fragment
from ..values import for_approval, in_full, signature
from . import searches
from .cell_changes import change_html, outcome_html
from .logs import render_log
from .partials import draws_result, render_partial

#: Seconds between redraws of a card with a `progress()` loop, and of its clock.
LOOP_REFRESH = 0.04
CLOCK_REFRESH = 0.25

#: A card with no reply beside it shows its result; one on the board leaves out its output.
Place = Literal["turn", "alone", "board"]


class CardRenderer(Protocol):
    """What a card needs of its view's `Renderer`, which draws the turns and cards that are nested in it."""

    live: bool

    def buttons(self, record: Watched, names: list[str] | None = None) -> Markup: ...

    def tables(self, record: Call) -> Fragment | None: ...

    def opened_row(self, call: Call) -> int | None: ...

    def card(self, call: Call, place: Place) -> Fragment: ...

    def turn(self, turn: TurnRecord) -> Fragment: ...


def question(approval: Approval, renderer: CardRenderer) -> Markup:
    """An open approval, with every argument in sight."""
    review = approval.review
    fields = (
        list(map(change_html, review.changes)) if review else _arguments(approval.arguments, for_approval)
    )
    return macro("card.question")(approval.name, approval.reason, fields, renderer.buttons(approval))


class Card:
    """Draws one call again and again, keeping the parts that are the same. It does not hold the call."""

    def __init__(self, place: Place) -> None:
        self._place = place
        self._parts: dict[str, tuple[Hashable, Fragment | None]] = {}
        self._signature: tuple[object, str] = (None, "")
        self._charts, self._scores = PacedCharts(), PacedCharts()

    def draw(self, call: Call, renderer: CardRenderer) -> Fragment:
        version, status = call.version, call.status
        body = box("body", "nbt-body", self._body(call, version, renderer))
        refresh = math.inf
        if status == "running":
            looping = any(bar.counter for bar in call.bars.values())
            refresh = LOOP_REFRESH if looping else CLOCK_REFRESH
        buttons = renderer.buttons(call)
        summary = self._summary(call)
        facts = self._part("facts", (status, call.task_id, len(call.told)), lambda: self._facts(call))
        fold = Fragment("fold", Markup("<details></details>"), [summary, facts])
        # An untrusted notebook strips styles, and a <blockquote> still sets the card off from the reply.
        shell = Markup('<blockquote class="nbt-call{}" data-call="{}"></blockquote>')
        return Fragment(
            str(call.number),
            shell.format(" nbt-acting" if buttons else "", call.number),
            [fold, Fragment("buttons", buttons) if buttons else None, body],
            refresh=refresh,
        )

    def _part(self, key: str, stamp: Hashable, draw: Callable[[], Fragment | None]) -> Fragment | None:
        """The cached part, drawn again if the stamp has changed. If drawing fails, a note says so."""
        if key not in self._parts or self._parts[key][0] != stamp:
            try:
                self._parts[key] = stamp, draw()
            except (Exception, SystemExit) as error:
                problem = f"The {key} cannot be drawn. {describe(error)}"
                self._parts[key] = stamp, note_fragment("no " + key, problem)
        return self._parts[key][1]

    def _summary(self, call: Call) -> Fragment:
        if self._signature[0] is not (arguments := call.arguments):
            self._signature = arguments, signature({k: v for k, v in arguments.items() if not _is_code(k, v)})
        total = call.items and call.items.inputs.total
        noun = "trial" if call.items and call.items.search_state else "item"
        words = ", ".join(filter(None, [counted(total, noun) if total else "", self._signature[1]]))
        return Fragment("head", macro("card.summary")(call.name, words, mark_of(call), call_state(call)))

    def _facts(self, call: Call) -> Fragment:
        field = macro("card.field")
        on_board = self._place == "board"
        arguments = {k: v for k, v in call.arguments.items() if on_board or not _is_code(k, v)}
        fields = {"arguments": Markup().join(_arguments(arguments, in_full))}
        if call.task_id:
            fields["id"] = field("Task id", call.task_id)
        is_folded = self._place != "alone" and _has_plain_result(call)
        if is_folded and (result := in_full(call.value)) not in call.told:
            fields["result"] = field("Result", result)
        if on_board and call.traceback:
            fields["traceback"] = field("Traceback", in_full(call.traceback))
        for place, text in enumerate(list(call.told)):
            fields[f"told {place}"] = field("And later" if place else "What the model was told", text)
        parts = [wrapped(key, html) for key, html in fields.items()]
        return box("facts", "nbt-facts", parts if any(parts) else [note_fragment("none", "No arguments.")])

    def _body(self, call: Call, version: int, renderer: CardRenderer) -> Iterator[Fragment | None]:
        approval, on_board = call.approval, self._place == "board"
        if approval and approval.is_open:
            yield self._part(
                "approval", approval.version, lambda: Fragment("ask", question(approval, renderer))
            )
        elif not on_board:
            yield self._part("code", tuple(one.state for one in call.changes), lambda: _code(call))
        if call.bars:
            yield self._part("bars", version if call.settled else object(), lambda: _bars(call))
        if call.items:
            yield Fragment("tally", macro("card.tally")(item_counts(call.items), call_spending(call)))
            yield searches.best_line(call.items)
        elif not call.nested:  # A sub-agent's own footer says what it has spent.
            yield note_fragment("spent", " · ".join(call_spending(call)))
        if pause := call.pause:
            yield Fragment(
                "pause", macro("card.pause")(pause.reason, pause.traceback, renderer.buttons(pause))
            )
        if not on_board:
            yield from self._output(call, version, renderer)
        yield note_fragment("notes", "\n".join(call.notes))
        if call.error:
            traceback = "" if on_board else call.traceback
            failed, folded = call.status == "failed", isinstance(call.error, Explanation)
            yield Fragment("error", macro("card.failure")(call.error, traceback, failed, folded))
        if call.may_still_run:
            yield note_fragment(
                "going", "Its thread cannot be stopped: the work may go on until its next update."
            )

    def _output(self, call: Call, version: int, renderer: CardRenderer) -> Iterator[Fragment | None]:
        if call.nested:
            yield box("nested", "nbt-nested", [renderer.turn(call.nested)])
        if metrics := call.metrics:
            stamp = self._charts.stamp(metrics.version, settled=call.settled)
            yield self._part(
                "charts", stamp, lambda: self._charts.draw(lambda: charts_of(metrics), live=renderer.live)
            )
        items, row = call.items, renderer.opened_row(call) if call.items else None
        if items and items.search_state:
            yield from self._search(call, items, items.search_state, renderer)
        if items and items.curves:
            stamp = (self._charts.stamp(items.rows.version, settled=call.settled), row)
            read = functools.partial(overlaid_charts, items, row)
            yield self._part("charts", stamp, lambda: self._charts.draw(read, live=renderer.live))
        yield self._part("log", version, lambda: _log(call))
        yield self._part("table", object(), lambda: renderer.tables(call))
        if items and renderer.live and (item := items.open(row, call.touch)):
            yield box("opened", "nbt-opened", [renderer.card(item, "alone")])
        partial = render_partial(call)
        yield self._part("output", partial, lambda: wrapped("partial", partial))
        if self._place == "alone":
            yield self._part("result", call.status, lambda: _result(call))

    def _search(
        self, call: Call, items: Items, search: SearchState, renderer: CardRenderer
    ) -> Iterator[Fragment | None]:
        stamp = (self._scores.stamp(items.rows.version, settled=call.settled), search.version)
        draw = functools.partial(searches.score_plots, items, search, live=renderer.live)
        yield self._part("scores", stamp, lambda: self._scores.timed(draw))
        if renderer.live:
            yield searches.offer(search, functools.partial(renderer.buttons, search), has_ended=call.settled)
        yield self._part("changes", len(search.changes), lambda: searches.changes(search))


def _is_code(name: str, value: object) -> bool:
    signs = {"code": "\n(=[", "source": "\n("}.get(name, "")  # A `source` may also be an address.
    return isinstance(value, str) and any(sign in value for sign in signs)


def _highlighted(code: str) -> Markup:
    return Markup('<div class="nbt-md">{}</div>').format(render_markdown(fenced(code, "python")))


def _arguments(arguments: Mapping[str, object], as_text: Callable[[object], str]) -> list[Markup]:
    return [
        _highlighted(as_text(value)) if _is_code(name, value) else macro("card.field")(name, as_text(value))
        for name, value in arguments.items()
    ]


def _code(call: Call) -> Fragment | None:
    if call.changes:
        return wrapped("code", Markup().join(map(outcome_html, call.changes)))
    code = [_highlighted(in_full(value)) for name, value in call.arguments.items() if _is_code(name, value)]
    return wrapped("code", Markup().join(code))


def _bars(call: Call) -> Fragment:
    succeeded = call.status not in ("failed", "cancelled", "pruned")
    rows = (
        Fragment(
            "{1} {0}".format(*bar.key),
            macro("card.bar")(bar.label, bar.depth, read_bar(bar, succeeded=succeeded), bar.ended),
        )
        for bar in call.bars.values()
    )
    return box("bars", "nbt-bars", rows)


def _log(call: Call) -> Fragment | None:
    blocks: dict[str, Fragment | None] = {}
    for block in render_log(call):
        # Keyed by its opening tag, so that a block keeps its key while it grows and older ones go.
        key = format(hash(block.partition(">")[0]) & 0xFFFFFFFF, "x")
        while key in blocks:
            key = format(hash(key) & 0xFFFFFFFF, "x")
        blocks[key] = wrapped(key, block)
    shell = Markup('<div class="nbt-log" data-follow role="group" aria-label="Output" tabindex="0"></div>')
    return Fragment("log", shell, blocks.values()) if blocks else None


def _has_plain_result(call: Call) -> bool:
    """Whether there is a result that is not already drawn as the table or the partial."""
    if call.status != "done" or call.value is None:
        return False
    return not (is_tabular(call.value) or draws_result(call))


def _result(call: Call) -> Fragment | None:
    if not _has_plain_result(call):
        return None
    return Fragment("result", macro("card.field")("Result", in_full(call.value)))
