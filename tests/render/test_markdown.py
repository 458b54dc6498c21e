"""Replies are drawn as their author meant, stay inert, and stream at a linear cost."""

import random
import re
from html import unescape

import pytest

from nbtools.render.markdown import stream as markdown
from nbtools.render.markdown.code import _highlight
from nbtools.render.markdown.prose import _section
from nbtools.render.markdown.stream import MarkdownStream, render_markdown


def text_of(html):
    return unescape(re.sub("<[^>]+>", "", str(html))).strip()


@pytest.mark.parametrize(
    "prose",
    [
        "$5 now and $10 later",
        "between $5-$10, or $1,000/$2,000",
        "It costs $5 here and about 6$ there",
        "5$ or 10$",
        "US$5, or A$8",
        "cd $HOME/$USER",
        "Price ($) against tip ($).",
        "($/kg) and ($/ha)",
        "cost [$], tip (in $) and yield (kg/$)",
        "df$age and df$sex",
        "summary(fit)$coef or x[1]$name",
    ],
)
def test_prices_stay_prose(prose):
    assert render_markdown(prose) == f"<p>{prose}</p>\n"


def test_units_in_bold_labels_stay_prose():
    html = render_markdown("**Fare ($)**: 32 and **Tip ($)**")
    assert html == "<p><strong>Fare ($)</strong>: 32 and <strong>Tip ($)</strong></p>\n"


@pytest.mark.parametrize(
    ("source", "display"),
    [
        ("the $n$th row", "inline"),
        ("fare ($) against ($x$)", "inline"),
        ("in $(0, 1]$", "inline"),
        (r"an m$\times$n grid", "inline"),
        ("so $x^2$ costs $5", "inline"),
        ("for $5 you get $2^n$", "inline"),
        (r"so \(a_i * b_i\) is", "inline"),
        (r"$$\frac{1}{2}$$", "block"),
        ("Thus:\n$$\na\n- b\n$$\nholds", "block"),
        ("Thus $$a\n$$ holds", "block"),
        ("Thus $$a\n$$\nholds", "block"),
        ("- item\n  \\[\n  x = 1\n  \\]", "block"),
        ("$$\n\\begin{aligned} a &= 1 \\\\ b &= 2 \\end{aligned}\n$$", "block"),
    ],
)
def test_maths_becomes_mathml(source, display):
    assert re.findall('<math display="(.*?)"', render_markdown(source)) == [display]


def test_maths_that_cannot_be_drawn_is_shown_as_written():
    assert text_of(render_markdown(r"$\left( x^$ and \[1\]")) == r"$\left( x^$ and [1]"


def test_code_is_highlighted_and_unchanged():
    code = 'def f(x):\n\treturn "<b>" # $1 & $2\n\n' * 30
    html = render_markdown(f"```python\n{code}```")
    assert html.startswith('<div class="nbt-code"><pre')
    assert html.count('<span class="k">def</span>') == 30
    assert text_of(html) == code.strip()


def test_a_long_docstring_is_highlighted_as_one():
    assert 'class="k"' not in render_markdown('```python\n"""\n' + "if and\n\n" * 60 + '"""\n```')


def test_addresses_become_links_and_file_names_do_not():
    assert re.findall('href="(.*?)"', render_markdown("See https://example.org/a_b, setup.py.")) == [
        "https://example.org/a_b"
    ]


@pytest.mark.parametrize(
    "source",
    [
        "<script>alert(1)</script> <img src=x onerror=alert(1)>",
        "[a](javascript:alert(1)) [b](JaVa&#115;cript:x) <javascript:x> [c](data:image/png;base64,AA)",
        "![a](http://127.0.0.1:9/a.png) [![b](http://127.0.0.1:9/b.png)](http://127.0.0.1:9/)",
        r"$\text{<img src=x onerror=alert(1)>}$ $\href{javascript:x}{a}$ $\style{background:url(x)}{a}$",
        '```"><script>\n<script>\n```',
    ],
)
def test_nothing_is_active_or_fetched(source):
    tags = " ".join(re.findall("<[^>]+>", render_markdown(source)))
    assert not re.search("script|<img|onerror|src=|data:|url", tags, re.IGNORECASE)


HUGE = {
    "paragraph": lambda n: "Some *words* and `code` follow here. " * n,
    "no full stops": lambda n: "just some more plain words go here " * n,
    "lines": lambda n: "A line with **bold** words in it\n" * n,
    "list": lambda n: "".join(f"{at + 3}. item with *words*\n   - inner\n" for at in range(n)),
    "table": lambda n: "| a | b |\n|--|--:|\n" + "| some words | `1234567890` |\n" * n,
    "code": lambda n: "```python\n" + "total = sum(values) + 1  # words\n" * n,
    "blocks": lambda n: "## Title\n\nSome words follow.\n\n" * n,
}
FRAGMENTS = [
    *("\n", "\n\n", "\r\n", "  ", "    ", "word ", "Stop. ", "- ", "1. ", "> ", "#", "# ", "---", "===", "`"),
    *("```", "```py\n", "~~~\n", "a|b\n", "-|-", "|", "$$", "$$\n", "$x$", "\\[\n", "\\]", "*", "[a]: b\n"),
    *(make(45) for make in HUGE.values()),
]


@pytest.mark.parametrize("seed", range(40))
def test_a_stream_always_equals_a_whole_render(seed):
    rng = random.Random(seed)
    text = "".join(rng.choices(FRAGMENTS, k=14))
    stream, pieces, at = MarkdownStream(), [], 0
    while at < len(text):
        pieces.append(text[at : (at := at + rng.choice([1, 2, 5, 40, 400]))])
        html = "".join(stream.blocks(pieces))
        if rng.random() < 0.2 or at >= len(text):
            assert html == render_markdown(text[:at])


def test_a_long_paragraph_can_still_become_a_heading():
    stream, pieces = MarkdownStream(), [HUGE["paragraph"](60)]
    stream.blocks(pieces)
    assert stream.blocks([*pieces, "\n==="]) == [render_markdown(pieces[0] + "\n===")]


def test_finished_blocks_stay_the_same_objects():
    stream, pieces = MarkdownStream(), ["One\n\nTwo\n\nThree"]
    first = stream.blocks(pieces)[0]
    assert stream.blocks([*pieces, " more\n\nFour"])[0] is first


@pytest.mark.parametrize("kind", ["paragraph", "no full stops", "lines", "code"])
def test_a_long_paragraph_or_code_block_keeps_up_and_draws_only_its_end_anew(kind):
    cache = _highlight if kind == "code" else _section
    text, stream, pieces = HUGE[kind](700), MarkdownStream(), []
    for at in range(0, len(text), 1000):
        pieces.append(text[at : at + 1000])
        before = cache.cache_info().misses
        blocks = stream.blocks(pieces, growing=True)
        assert cache.cache_info().misses - before <= 3
        assert "".join(blocks) == render_markdown(text[: at + 1000])


@pytest.mark.parametrize("kind", ["list", "table", "blocks"])
def test_the_text_parsed_for_a_frame_does_not_grow_with_the_reply(kind, monkeypatch):
    sizes, parse = [], markdown.parse
    monkeypatch.setattr(markdown, "parse", lambda text: sizes.append(len(text)) or parse(text))
    text, stream, pieces = HUGE[kind](700), MarkdownStream(), []
    for at in range(0, len(text), 300):
        pieces.append(text[at : at + 300])
        blocks = stream.blocks(pieces, growing=True)
    assert max(sizes) < 5000 < len(text) / 4
    assert "".join(blocks) == render_markdown(text)


@pytest.mark.parametrize(
    ("start", "line"), [("", "> words of a quotation\n"), ("- top\n", "  - an inner item\n")]
)
def test_a_block_that_cannot_be_cut_streams_at_a_linear_cost_and_ends_whole(start, line, monkeypatch):
    sizes, parse = [], markdown.parse
    monkeypatch.setattr(markdown, "parse", lambda text: sizes.append(len(text)) or parse(text))
    stream, pieces = MarkdownStream(), [start]
    for _ in range(200):
        pieces.append(line * 10)
        html = "".join(stream.blocks(pieces, growing=True))
    text = "".join(pieces)
    assert sum(sizes) < 20 * len(text)
    assert html.count(line.split()[-1]) >= 1800
    assert "".join(stream.blocks(pieces)) == render_markdown(text)
