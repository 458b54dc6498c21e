import pytest
from markdown_it import MarkdownIt
from views_records import finished_turn, running_turn, start_call, update

from nbtools import Rows
from nbtools.events import Notice, Usage
from nbtools.render.export import export
from nbtools.transcript.conversation import Conversation


def conversation_of(*turns):
    conversation = Conversation(print)
    for turn in turns:
        conversation.add(turn)
    return conversation


@pytest.mark.parametrize("form", ["markdown", "html"])
def test_an_export_has_every_prompt_reply_and_table_in_order(form):
    asker = running_turn("I will count them.", prompt="How many penguins?")
    call = start_call(asker, "count", species="Gentoo")
    update(call, Rows([{"island": "Biscoe", "birds": 124}]))
    call.end("done")
    asker.end("done")
    woken = finished_turn("There are **124**.", prompt=None)
    woken.answers = [call]
    conversation = conversation_of(asker, woken, *(finished_turn(f"Reply {n}.") for n in range(100)))
    conversation.usage = Usage(1000, 200)
    document = export(conversation, form)
    texts = [
        "1,200 tokens",
        "How many",
        "I will",
        "Gentoo",
        "Biscoe",
        "Follow-up on count",
        "Reply 0",
        "Reply 99",
    ]
    places = [document.index(text) for text in texts]
    assert places == sorted(places)
    assert "<button" not in document
    assert "<script" not in document


@pytest.mark.parametrize(
    "reply",
    [
        "![chart](https://example.org/a.png)",
        "![chart][a]\n\n[a]: https://example.org/a.png",
        "<img src=x onerror=alert(1)>",
        "<div>\n```\n<script>alert(1)</script>\n```",
        "`a\nb` <img src=x> `c`",
        "[click](javascript:alert(1))",
        "```python\nnever closed",
        "- ```\n  never closed",
    ],
)
def test_exported_markdown_has_nothing_active_and_one_reply_cannot_swallow_the_next(reply):
    document = export(conversation_of(finished_turn(reply), finished_turn("Next")), "markdown")
    trusting = MarkdownIt("commonmark")
    trusting.validateLink = lambda url: True
    page = trusting.render(document)
    assert not any(text in page for text in ("<img", "<script", "<div", 'href="javascript'))
    assert "<p>Next</p>" in page


def test_exported_markdown_leaves_code_and_plain_comparisons_alone():
    reply = "If a < b, write `<b>` or\n\n```html\n<img src=x>\n```"
    assert reply in export(conversation_of(finished_turn(reply)), "markdown")


@pytest.mark.parametrize("lead", ["", "> ", "- ", "\t"])
@pytest.mark.parametrize("as_notice", [False, True])
def test_one_turn_cannot_define_an_active_link_for_another(lead, as_notice):
    definition = f"{lead}[1]: javascript:alert(1)"
    turn = finished_turn("" if as_notice else definition)
    turn.segments += [Notice(definition)] * as_notice
    asker = finished_turn("See [the docs][1] and [more][2].\n\n[2]: https://example.org")
    trusting = MarkdownIt("commonmark")
    trusting.validateLink = lambda url: True
    page = trusting.render(export(conversation_of(asker, turn), "markdown"))
    assert 'href="javascript' not in page
    assert "javascript:alert(1)" in page
    assert 'href="https://example.org"' in page
