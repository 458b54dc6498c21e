"""`Metrics`: what is kept, what is drawn, and what a model is told."""

import math
import random
import re

import numpy as np
import pandas as pd
import pytest

from nbtools import Metrics, Progress, Rows, tool_async
from nbtools.prompts.metrics_summary import metric_lines
from nbtools.render.charts.plot import HEIGHT, Curve, Plot
from nbtools.render.html.assets import with_style
from nbtools.render.html.renderer import Renderer
from nbtools.tasks.task import run_of
from nbtools.transcript.metrics import MAX_NAMES, STRETCHES, MetricLog


def finished(*updates):
    @tool_async
    def train():
        yield from updates

    task = train.start()
    task.result(60)
    return task


def html_of(task, *, live=False):
    return str(Renderer(live=live).view(run_of(task).call).to_html())


def log_of(values):
    log = MetricLog()
    for value in values:
        log.add(Metrics(loss=value))
    return log


def test_metrics_are_never_the_result_and_make_one_frame():
    task = finished(
        "the model",
        Metrics(step=10, loss=np.float32(0.5)),
        Metrics({"val/loss": 2}, step=10),
        Metrics({"step": 20, "loss": 0.25}),
        Metrics(loss=0.125),
    )
    assert task.value == "the model"
    expected = {"step": [10, 20, 21], "loss": [0.5, 0.25, 0.125], "val/loss": [2, None, None]}
    pd.testing.assert_frame_equal(task.metrics, pd.DataFrame(expected))
    assert finished().metrics.empty


def test_a_step_that_comes_again_loses_no_value():
    assert finished(Metrics(step=1, a=1), Metrics(step=1, a=2)).metrics["a"].tolist() == [1, 2]


@pytest.mark.parametrize("value", ["0.5", None, [1.0], np.zeros(3), np.str_("1")])
def test_what_is_not_one_number_is_refused_by_name(value):
    with pytest.raises(TypeError, match="one number for loss"):
        Metrics(loss=value)


def test_names_past_the_limit_fail_the_task_with_advice():
    with pytest.raises(ValueError, match="Put what varies in step="):
        finished(*(Metrics({f"loss {n}": 1}) for n in range(MAX_NAMES + 1)))


def test_thinning_keeps_the_extremes_and_what_is_not_finite_whenever_it_is_read():
    chance = random.Random(0)
    values = [chance.random() for _ in range(30_000)]
    odd = {777: 50.0, 9_001: -50.0, 15_000: math.inf, 15_001: -math.inf, 22_222: math.nan}
    log = MetricLog()
    for step, value in enumerate(values):
        log.add(Metrics(loss=odd.get(step, value)))
        if chance.random() < 0.002:
            log.series["loss"].outline()
    outline = log.series["loss"].outline()
    assert {0, *odd, 29_999} <= {point.step for point in outline}
    assert len(outline) <= 2 * STRETCHES + 5
    at_once = log_of(odd.get(step, value) for step, value in enumerate(values)).series["loss"].outline()
    assert [point.step for point in outline] == [point.step for point in at_once]

    drawing = Plot([Curve(outline)] * 40).drawing(logarithmic=False)
    heights = [int(y) for y in re.findall(r"-?\d+", drawing.lines[0][1])[1::2]]
    assert (min(heights), max(heights)) == (0, HEIGHT)
    assert drawing.marks == f"M300 0V{HEIGHT}M444 0V{HEIGHT}"


@pytest.mark.parametrize(
    "values",
    [
        [0.0],
        [3.0, 3.0],
        [math.nan],
        [-1.7e308, 1.7e308],
        [5e-324, 1.7e308],
        [1, 1 + 1e-15],
        [-2, -1],
        [0, 5e-324],
    ],
)
def test_any_values_can_be_drawn_on_both_scales(values):
    html = html_of(finished(*(Metrics(loss=value) for value in values)))
    assert "cannot be drawn" not in html and html.count('class="nbt-chart"') == 1
    assert not re.search(r'="[^"]*\b(nan|inf)%', html)


def test_a_card_shows_its_bar_curves_table_and_partial_together_and_names_stay_text():
    updates = [Progress(1, 2), Metrics({"<script>": 1}, loss=2), Rows([{"a": 1}]), "half way"]
    live, saved = (html_of(finished(*updates), live=live) for live in (True, False))
    for html in (live, saved):
        assert all(part in html for part in ("<progress", "<table", "half way", "&lt;script&gt;"))
        assert "<script>" not in html
    plots = [re.findall(r'<div class="nbt-plot.*?</div>', html) for html in (live, saved)]
    assert len(plots[0]) == 2 and plots[0] == plots[1]


def test_a_long_curve_is_saved_in_little_room():
    task = finished(*(Metrics(loss=math.sin(step)) for step in range(100_000)))
    assert len(task.metrics) == 100_000
    assert len(with_style(Renderer(live=False).view(run_of(task).call).to_html())) < 40_000


@pytest.mark.parametrize(
    ("values", "told"),
    [
        ([4, 2, 1], "last 1 at step 2, lowest 1 at step 2, highest 4 at step 0; falling since step 0"),
        (
            [9, 5, 1, 2, 3, 4],
            "last 4 at step 5, lowest 1 at step 2, highest 9 at step 0; rising since step 2",
        ),
        ([9, 1, 1, 1, 1], "last 1 at step 4, lowest 1 at step 1, highest 9 at step 0; flat since step 1"),
        (
            [2, math.nan],
            "last NaN at step 1, lowest 2 at step 0, highest 2 at step 0, first not finite at step 1",
        ),
    ],
)
def test_a_model_is_told_the_last_value_the_extremes_and_the_trend(values, told):
    assert metric_lines(log_of(values)) == [f"loss: {told}"]
