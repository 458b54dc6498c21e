import math
import re
from html import unescape

import pandas as pd
import pytest
from views_records import finished_turn, running_turn, start_call, update

from nbtools import Progress, Rows
from nbtools.events import Notice, ReasoningDelta, ReplyRestarted, TextDelta, Usage
from nbtools.render.call_selection import MAX_CARDS
from nbtools.render.html.renderer import Renderer
from nbtools.render.quantities import duration, read_bar, spending
from nbtools.render.text import record_text
from nbtools.render.turn_parts import MAX_FOLLOW_UPS
from nbtools.render.view_kinds import BOARD
from nbtools.transcript.approval import Approval
from nbtools.transcript.bars import Bar
from nbtools.transcript.conversation import Conversation
from nbtools.transcript.turn import Attachment

HOSTILE = '"><script>alert(1)</script><img src=x onerror=alert(1)>'


def html(record, *, live=True, renderer=None):
    return str((renderer or Renderer(live=live)).view(record).to_html())


def words(record, **options):
    return unescape(re.sub("<[^>]*>", "", html(record, **options)))


def follow_up(asker, text, *, drawn_here=True):
    turn = finished_turn(text, prompt=None)
    turn.answers = list(asker.calls.values())
    asker.follow_with(turn, drawn_here=drawn_here)
    return turn


def test_a_card_has_its_name_arguments_state_and_what_the_model_was_told():
    call = start_call(running_turn(), "profile", path="a.csv", frame=pd.DataFrame({"x": range(1200)}))
    call.end("done", 42)
    call.tell("The answer:\n  <42>")
    shown = words(call)
    assert "profile path='a.csv', frame=<DataFrame, 1,200 × 1> done · " in shown  # noqa: RUF001
    assert "What the model was toldThe answer:\n  <42>" in shown
    assert "Result42" in shown


def test_text_from_anywhere_stays_text():
    turn = running_turn(prompt=HOSTILE)
    turn.model = turn.hold = HOSTILE
    turn.attachments.append(Attachment(HOSTILE, HOSTILE))
    turn.add(Notice(HOSTILE))
    turn.add(Approval(HOSTILE, {HOSTILE: HOSTILE, "code": f"f()\n```\n{HOSTILE}"}, HOSTILE))
    call = start_call(turn, HOSTILE, **{HOSTILE: HOSTILE})
    update(call, Progress(1, 2, HOSTILE))
    call.tell(HOSTILE)
    call.end("failed", error=HOSTILE, traceback=HOSTILE)
    turn.end("failed", ValueError(HOSTILE))
    follow_up(turn, HOSTILE)
    page = html(turn, renderer=Renderer(live=True, prompts=True))
    assert page.count("&lt;script&gt;") >= 15
    assert "<script" not in page
    assert "<img" not in page


def test_a_value_whose_repr_fails_does_not_spoil_the_card():
    class Awkward:
        def __repr__(self):
            raise RuntimeError("no")

    call = start_call(running_turn(), thing=Awkward(), huge=10**5000)
    call.end("done", Awkward())
    assert "work thing=<Awkward" in words(call)


def test_a_saved_view_has_no_controls_and_keeps_the_first_and_last_rows():
    turn = running_turn("```python\nx = 1\n```")
    turn.offer_stop(print)
    call = start_call(turn)
    call.set_cancel(print)
    update(call, Rows([{"name": f"row-{n}"} for n in range(500)]))
    assert {"Stop", "Cancel"} <= set(re.findall(r'data-action="(\w+)"', html(turn)))
    saved = html(turn, live=False)
    assert not re.search("<button|<input", saved)
    assert ("row-0" in saved, "row-250" in saved, "row-499" in saved) == (True, False, True)


def test_a_button_acts_only_while_it_is_on_offer():
    pressed, turn, renderer = [], running_turn(), Renderer(live=True)
    turn.offer_stop(lambda: pressed.append("stop"))
    renderer.view(turn)
    renderer.press(turn.number, "Stop")
    turn.end("cancelled")
    renderer.press(turn.number, "Stop")
    assert pressed == ["stop"]


def test_an_approval_shows_its_arguments_whole_and_outside_any_fold():
    call = start_call(running_turn(), "delete")
    paths = [f"file-{n}" for n in range(1000)]
    call.approval = Approval("delete", {"paths": paths, "note": "x" * 30_000 + "hidden" + "x" * 30_000})
    in_sight = html(call).partition("</details>")[2]
    assert all(text in in_sight for text in (*paths, "hidden", "Approve", "Deny"))


def test_text_that_was_withdrawn_leaves_the_view():
    turn, renderer = running_turn("A false start"), Renderer(live=True)
    renderer.view(turn)
    turn.apply(ReplyRestarted())
    turn.apply(ReasoningDelta("Let me think"))
    turn.apply(TextDelta("The answer"))
    page = html(turn, renderer=renderer)
    assert "false start" not in page
    assert re.search("<details[^>]*><summary>Reasoning.*Let me think.*</details>.*The answer", page, re.S)


def test_a_shared_follow_up_is_drawn_once_and_pointed_to_from_the_other_asker():
    first, second = running_turn(), running_turn()
    start_call(second, "count")
    shared = follow_up(second, "Both are done")
    first.follow_with(shared, drawn_here=False)
    assert "Follow-up on count · scriptedBoth are done" in words(second)
    assert "Both are done" not in words(first)
    assert f'data-goto="{shared.number}"' in html(first)


def test_a_sub_agent_is_nested_in_its_card():
    call = start_call(running_turn(), "researcher")
    call.nested = running_turn("Looking it up")
    start_call(call.nested, "search")
    assert re.search("nbt-nested.*Looking it up.*search", html(call), re.S)
    assert "  Looking it up" in record_text(call)


def test_thousands_of_calls_draw_a_limited_number_of_cards_and_the_urgent_ones_first():
    turn, conversation = running_turn(), Conversation(print)
    for number in range(3000):
        conversation.add(call := start_call(turn, f"call{number}"))
        if number != 7:
            call.end("failed" if number == 9 else "done")
    for page in html(turn), BOARD.draw(Renderer(live=True), conversation).to_html():
        assert page.count("data-call=") == MAX_CARDS
        assert all(
            text in page for text in ("<b>call7</b>", "<b>call9</b>", "2,900 more not shown: 2,900 done")
        )


def test_past_the_limit_the_newest_follow_ups_are_drawn():
    turn = finished_turn("Started")
    for number in range(MAX_FOLLOW_UPS + 2):
        follow_up(turn, f"Reply {number}.")
    shown = words(turn)
    assert "2 earlier follow-ups not shown" in shown
    assert ("Reply 1." in shown, "Reply 2." in shown) == (False, True)


@pytest.mark.parametrize(
    ("done", "total", "value", "count", "pace"),
    [
        (500, 2000, "500", "500 / 2,000", "5.0/s · 5 min 00 s left"),
        (4_000_000, None, None, "4,000,000", "40.0k/s"),
        (2.5, 5, "2.5", "2.5 / 5", "40 s each · 1 min 40 s left"),
        (0, 0, "1", "0 / 0", ""),
        (math.nan, math.inf, None, "0", ""),
        (1e-320, 5, "9.99988867182683e-321", "0 / 5", ""),
    ],
)
def test_a_bar_reads_its_count_rate_and_time_left(done, total, value, count, pace):
    bar = Bar("rows", total)
    bar.move(done, total)
    bar.started, bar.moved = 0, 100
    reading = read_bar(bar, succeeded=True)
    assert (reading.value, reading.count, reading.pace) == (value, count, pace)


def test_a_finished_bar_with_no_total_is_full():
    call = start_call(running_turn())
    update(call, Progress(7))
    assert "value=" not in html(call)
    call.end("done")
    assert 'max="1" value="1"' in html(call)


def test_usage_names_only_what_is_known():
    assert spending(Usage()) == []
    assert spending(Usage(1200, 34, 1.26, 0.00421)) == ["1,234 tokens", "1.3 s", "$0.0042"]
    assert duration(3725) == "1 h 02 min"
