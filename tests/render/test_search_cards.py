"""A search's card."""

import math
import re

import optuna
import pytest

from nbtools import Metrics, tool_async
from nbtools.render.charts.plot import HEIGHT, WIDTH
from nbtools.render.charts.scores import ScorePlots
from nbtools.render.html.renderer import Renderer
from nbtools.render.text import record_text
from nbtools.tasks.task import run_of

SPACE = {"rate": (1e-4, 1.0, "log"), "depth": range(2, 9), "loss": ["<l1>", "l2", "huber"]}


@tool_async
def fit(rate: float, depth: int, loss: str):
    for epoch in range(3):
        yield Metrics(step=epoch, cost=abs(math.log10(rate) + 2) + 1 / depth + 1 / (epoch + 1))


@pytest.fixture
def runs():
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0))
    runs = fit.search(SPACE, minimize="cost", trials=30, concurrency=1, study=study)
    runs.result(60)
    return runs


def test_the_saved_card_has_the_best_trial_and_rows_and_the_changes(runs):
    runs.narrow({"loss": ["<l1>"]})
    call, table = run_of(runs).call, runs.table
    html, done = str(Renderer(live=False).view(call).to_html()), table[table["status"] == "done"]
    best, pruned = done["cost"].idxmin(), len(table) - len(done)
    assert runs.best() is runs[best] and f"lowest {done['cost'].min():.5g} (item {best})" in html
    assert f"<b>Lowest cost {done['cost'].min():.5g}</b> <span>trial {best}: rate=" in html
    assert list(map(int, re.findall(r"<tr><th>(\d+)</th>", html))) == list(done["cost"].nsmallest(10).index)
    assert "30 trials" in html and f"{pruned} pruned" in html and ">✓<" in html
    assert html.count(' pruned" d=') == 2 * pruned + 4
    assert "At trial 30 the user set loss &lt;l1&gt;." in html and "<l1>" not in html
    assert "data-drag" not in html and "<button" not in html
    assert f"trial {best}: rate=" in record_text(call)


def test_the_newest_change_is_listed_first(runs):
    runs.narrow({"loss": ["l2"]})
    runs.narrow({"loss": ["huber"]})
    html = str(Renderer(live=False).view(run_of(runs).call).to_html())
    assert re.findall(r"the user set loss (\w+)", html) == ["huber", "l2"]


def test_the_best_so_far_only_improves_and_a_diverged_trial_leaves_the_axis_readable():
    scores = [5, 3, 4, math.inf, 2, 1e9, math.nan, 2.5, 2.2, 3.5, 4.5]
    study = optuna.create_study()
    for x in range(11):
        study.enqueue_trial({"x": x})
    score = tool_async(name="score")(lambda x: scores[x])
    (runs := score.search({"x": range(11)}, minimize="result", trials=11, study=study)).result(60)
    plots = ScorePlots(run_of(runs).items, run_of(runs).search_state)
    steps = [tuple(map(int, pair)) for pair in re.findall(r"[MH](\d+)[ V](\d+)", plots.over_trials().line)]
    assert [x * 10 / WIDTH for x, _ in steps] == [0, 1, 4]
    assert 0 <= steps[0][1] < HEIGHT * 0.7 < steps[1][1] < steps[2][1] == HEIGHT


def test_a_drag_and_clicks_pick_and_search_here_goes_on_there(runs):
    renderer, run = Renderer(live=True), run_of(runs)

    def press(action):
        renderer.view(run.call)
        renderer.press(run.search_state.number, action)
        return str(renderer.view(run.call).to_html())

    assert "rate 0.00012 to 0.35<" in press("drag:0:0.34567:0.00012345")
    assert "Search here" not in press("drag:0")
    for action in ("drag:1:1.5:4.4", "choose:2:0", "choose:2:2", "choose:2:1"):
        press(action)
    assert "depth 2 to 4, loss l2 or huber<" in press("choose:2:0")
    assert "Clear" not in press("Search here, 20 more trials")
    later = runs.result(60)[30:]
    assert len(later) == 20 and later["depth"].max() <= 4 and "<l1>" not in set(later["loss"])
