"""Any partial is drawn, safely, and none can break its view."""

import base64
import io
import json
import re
import sys
import threading
import tracemalloc
from html import unescape
from itertools import pairwise
from types import SimpleNamespace

import altair as alt
import pandas as pd
import plotly.graph_objects as go
import pytest
from IPython.display import HTML, JSON, SVG, Audio, Image, Markdown, Math, Video
from ipywidgets import IntSlider
from matplotlib.figure import Figure
from PIL import Image as Picture

from nbtools import register_renderer
from nbtools.events import ToolPartial
from nbtools.render.html.bundles import render_bundle
from nbtools.render.html.library_charts import ChartPictures
from nbtools.render.html.partials import draws_result, render_partial
from nbtools.render.html.pieces import MAX_SIZE
from nbtools.render.html.renderer import Renderer
from nbtools.render.tables.table import table_of
from nbtools.transcript import figures
from nbtools.transcript.call import Call


def sent(*values, call=None):
    call = call or Call("ref", "tool", {})
    for value in values:
        call.apply(ToolPartial("ref", "tool", value))
    return call


def colour_of(call):
    png = base64.b64decode(re.search('base64,(.*?)"', render_partial(call))[1])
    return Picture.open(io.BytesIO(png)).convert("RGB").getpixel((0, 0))


@pytest.fixture
def figure():
    figure = Figure((2, 1), facecolor="red")
    figure.add_subplot().xaxis.set_major_formatter(lambda value, _: f"{value}%")
    return figure


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("a <b>", "a &lt;b&gt;</pre>"),
        ({"loss": 0.5}, "loss&#39;: 0.5"),
        (HTML("<b>bold</b>"), "<b>bold</b>"),
        (Markdown("*it*"), "<em>it</em>"),
        (JSON({"loss": [0.5]}), "&#34;loss&#34;: ["),
        (Math("x^2"), "<msup>"),
        (SVG('<svg xmlns="http://www.w3.org/2000/svg"/>'), "data:image/svg+xml;base64,"),
        (Picture.new("RGB", (1, 1)), "data:image/png;base64,"),
        (HTML("<div id=plot></div><script>draw()</script>"), "needs its own script"),
        (HTML, "display.HTML"),
    ],
)
def test_a_partial_is_drawn_in_its_richest_form(value, expected):
    assert expected in render_partial(sent(value))


@pytest.mark.skipif(not hasattr(IntSlider, "_repr_mimebundle_"), reason="ipywidgets 7 needs a kernel for it")
def test_a_widget_is_left_for_the_page_to_mount_and_is_text_until_then():
    slider = IntSlider(7, description="<b>")
    for html in (render_partial(sent(slider)), render_bundle(slider._repr_mimebundle_(), {})):
        assert html.startswith(f'<div data-widget="{slider.model_id}">')
        assert "IntSlider(value=7, description=&#39;&lt;b&gt;&#39;)" in html


def test_a_player_has_controls_and_neither_starts_nor_fetches_by_itself():
    sound = render_partial(sent(Audio([0, 1, 0], rate=8000, autoplay=True)))
    assert re.search('<audio controls="">.*<source src="data:audio/wav;base64,', sound, re.DOTALL)
    film = render_partial(sent(Video("http://127.0.0.1:9/a.mp4", html_attributes="autoplay preload=auto")))
    assert 'preload="none"' in film
    assert "controls" in film
    assert "autoplay" not in sound + film


def test_a_stylers_structural_rules_apply_and_those_that_cannot_are_named():
    rules = {
        "tr:last-child td": "color: red",
        "td:not(.row0):not(.row2)": "color: blue",
        "td:hover": "color: tan",
    }
    style = pd.DataFrame({"n": [1, 2, 3]}).style
    html = render_partial(
        sent(style.set_table_styles([{"selector": at, "props": to} for at, to in rules.items()]))
    )
    assert re.findall(r'<td(?: style="(.*?);?")?>(\d)', html) == [
        ("", "1"),
        ("color:blue", "2"),
        ("color:red", "3"),
    ]
    assert "These style rules are not shown: td:hover." in html


def test_a_stylers_rules_become_inline_styles():
    style = pd.DataFrame({"n": [1, 2]}).style.highlight_max(color="red")
    style.set_table_styles([{"selector": "th", "props": "color: blue; position: fixed"}])
    html = render_partial(sent(style))
    assert re.findall(r'<td(?: style="(.*?);?")?>(\d)', html) == [("", "1"), ("background-color:red", "2")]
    assert re.search('<th style="color:blue;?">n<', html)
    assert "fixed" not in html


def test_a_chart_goes_to_its_own_renderer_as_data():
    title = "'></div><script>alert(1)</script>"
    charts = {
        "plotly": go.Figure(go.Bar(y=[1, 2]), layout={"title": title}),
        "vegalite": alt.Chart(pd.DataFrame({"y": [1, 2]}), title=title).mark_bar().encode(y="y"),
    }
    for library, chart in charts.items():
        html = render_partial(sent(chart))
        spec = re.search(f"data-library=\"{library}\" data-spec='([^'<]*)'>", html)[1]
        assert title in str(json.loads(unescape(str(spec)))).replace("\\'", "'")
        assert "<script" not in html


def test_with_no_page_and_no_exporter_a_saved_chart_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "kaleido", None)
    html = ChartPictures().put_in(render_partial(sent(go.Figure(go.Bar(y=[3])))), has_page=False)
    assert "pip install kaleido" in html
    assert "data-spec" not in html


@pytest.mark.parametrize(
    "make",
    [
        lambda: bytes(100_000_000),
        lambda: [[[0.5] * 100] * 100] * 100,
        lambda: {"data": bytearray(50_000_000)},
        lambda: JSON([[[0.5] * 100] * 100] * 100),
        lambda: Markdown("|" * 1001 + "\n" + "|-" * 1000 + "|\n" + "|\n" * 1500),
        lambda: Markdown("|" * 101 + "\n" + "|-" * 100 + "|\n" + "|\n" * 2800),
        lambda: pd.DataFrame({"cell": [bytes(50_000_000), [[[0.5] * 100] * 100] * 100]}),
    ],
)
def test_drawing_a_huge_value_takes_little_memory_and_html(make):
    def draw(value):
        call = sent(value)
        call.end("done", value)
        return Renderer(live=True).view(call).to_html()

    for small in (Markdown("|a|\n|-|"), pd.DataFrame({"cell": [b"", []]}), [1]):
        draw(small)  # Imports take memory too.
    value = make()
    tracemalloc.start()
    html = draw(value)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "cannot be drawn" not in html
    assert (len(html) < 100_000, peak < 3_000_000) == (True, True)


def test_a_figure_gets_the_backing_on_which_it_can_be_read(figure):
    figure.set_facecolor("white")
    assert "nbt-inverted" in render_partial(sent(figure))
    figure.axes[0].imshow([[0, 1]])
    assert "nbt-dimmed" in render_partial(sent(figure))
    figure.set_facecolor("none")
    figure.axes[0].tick_params(colors="white")
    assert "nbt-on-dark" in render_partial(sent(figure))


def test_one_slow_picture_does_not_hold_back_those_that_follow(monkeypatch):
    clock, pictures = SimpleNamespace(now=0.0), []
    monkeypatch.setattr(
        figures, "time", SimpleNamespace(monotonic=lambda: clock.now, thread_time=lambda: clock.now)
    )

    def draw(_):
        clock.now += 0.08 if pictures else 1.2
        pictures.append(clock.now)

    throttle, figure = figures.FigureThrottle(draw, None, threading.RLock()), Figure()
    for _ in range(20):
        throttle.offer(figure)
        throttle.discard()
        clock.now += 0.2
    assert len(pictures) >= 10
    assert max(later - earlier for earlier, later in pairwise(pictures)) < 0.6


@pytest.mark.parametrize(
    "html",
    [
        "<script>alert(1)</script><style>@import 'http://127.0.0.1:9'</style><iframe src=x></iframe>",
        '<img src="http://127.0.0.1:9/a" srcset="http://127.0.0.1:9/b" onerror="alert(1)">',
        '<a href="javascript:alert(1)">a</a><a href=" data:text/html,alert">b</a>',
        r'<p style="background:url(//127.0.0.1:9)"><p style="background:u\72l(//127.0.0.1:9)">',
        '<svg><image href="http://127.0.0.1:9"/><rect fill="url(http://127.0.0.1:9)"/></svg>',
        '<button data-table="alert">a</button><div data-widget="alert" style="position:fixed">',
    ],
)
def test_a_tools_html_is_never_active(html):
    drawn = render_partial(sent(HTML("kept" + html)))
    assert "kept" in drawn
    assert not re.search("alert|127|iframe|fixed|<button", drawn)


def test_an_image_by_address_is_not_fetched():
    assert "127.0.0.1" not in render_partial(sent(Image(url="http://127.0.0.1:9/a.png")))


@pytest.mark.parametrize("method", ["__repr__", "_repr_html_", "_repr_mimebundle_"])
@pytest.mark.parametrize("error", [ValueError, SystemExit])
def test_a_broken_repr_is_named_in_the_card(method, error):
    def fail(*_, **__):
        raise error("no luck")

    assert f"{error.__name__}: no luck" in render_partial(sent(type("Odd", (), {method: fail})()))


def test_past_the_size_limit_the_card_says_so():
    assert "a card draws up to 2 MB" in render_partial(sent(HTML("x" * (MAX_SIZE + 1))))
    assert "more characters" in render_partial(sent("x" * MAX_SIZE))


def test_a_partial_is_drawn_once_however_often_it_is_asked_for():
    call = sent(HTML("one"))
    assert render_partial(call) is render_partial(call)
    assert "two" in render_partial(sent(HTML("two"), call=call))


def test_a_registered_renderer_draws_its_type_and_subclasses():
    class Scores(pd.DataFrame):
        pass

    class Best(Scores):
        pass

    register_renderer(Scores, lambda scores: f'<meter value="{scores.iloc[0, 0]}" onclick="x()"></meter>')
    call = sent(Best([[0.5]]))
    assert '<meter value="0.5"></meter>' in render_partial(call)
    assert table_of(call) is None
    with pytest.raises(TypeError, match="a class first"):
        register_renderer(Best(), str)


def test_a_rich_result_replaces_the_partial_and_a_plain_one_does_not():
    for result, expected in ((HTML("final"), "final"), (42, "so far")):
        call = sent("so far")
        call.end("done", result)
        assert expected in render_partial(call)
        assert draws_result(call) == (expected == "final")


def test_a_figure_is_drawn_as_it_was_when_sent(figure):
    call = sent(figure.axes[0])
    figure.set_facecolor("blue")
    assert colour_of(call) == (255, 0, 0)


def test_a_burst_of_sends_draws_few_pictures_and_ends_on_the_last(figure):
    draws = []
    figure.canvas.mpl_connect("draw_event", draws.append)
    call = sent(*[figure] * 500)
    figure.set_facecolor("blue")
    sent(figure, call=call).end("done")
    assert colour_of(call) == (0, 0, 255)
    assert len(draws) < 50


def test_the_picture_catches_up_when_the_tool_goes_quiet(figure):
    call, changed = sent(figure), threading.Event()
    call.watch(changed.set)
    figure.set_facecolor("blue")
    sent(figure, call=call)
    while colour_of(call) != (0, 0, 255):
        assert changed.wait(60)
        changed.clear()


def test_a_failure_in_mid_redraw_leaves_the_last_whole_picture(figure):
    call = sent(figure, figure)
    figure.set_facecolor("blue")
    call.end("failed")
    assert colour_of(call) == (255, 0, 0)
