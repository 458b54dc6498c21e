"""A batch's caption, chart, report, saved rows and `best()` say the same."""

import math
import re
from dataclasses import dataclass

import numpy as np
import pytest

from nbtools import Metrics, ToolRunContext, tool_async
from nbtools.prompts.batch_summary import batch_report
from nbtools.render.charts.charts import charts_of
from nbtools.render.charts.overlaid import MAX_CURVES, overlaid_charts
from nbtools.render.html.renderer import Renderer
from nbtools.render.tables.exploration import exploration_of
from nbtools.render.text import record_text
from nbtools.tasks.task import run_of
from nbtools.transcript.metrics import MetricLog


def finished(function, items):
    batch = tool_async(name="fit")(function).map(items)
    batch.result(60)
    return batch, run_of(batch).call


def saved(call):
    return str(Renderer(live=False).view(call).to_html())


def test_all_name_the_same_best_items_and_their_curves_are_drawn():
    def fit(n: int):
        yield Metrics(score=0.5)
        yield Metrics(score={0: 1.0, 1: 1.0, 2: 0.01, 3: math.nan, 150: -5}.get(n, 0.9 - n / 1000))
        if n == 150:
            raise ValueError("It diverged.")

    batch, call = finished(fit, range(200))
    (chart,), _ = overlaid_charts(call.items, None)
    assert chart.caption == "highest 1 (item 0) · lowest 0.01 (item 2) · 100 of 200 drawn"
    drawn = {int(curve.label.partition(":")[0]) for curve in chart.curves}
    assert len(drawn) == MAX_CURVES and {0, 1, 2, 199} <= drawn
    assert batch.best("score") is batch[0] and batch.best("score", mode="min") is batch[2]
    report = batch_report(call, 4_000)
    assert f"Highest score: 1, item {batch.id}_0," in report
    assert f"Lowest score: 0.01, item {batch.id}_2," in report


class Tensor:
    """As PyTorch's: it has a shape, and is no number."""

    shape = ()

    def __init__(self, number):
        self.number = number

    def __len__(self):
        raise TypeError("len() of a 0-d tensor")

    def __float__(self):
        return float(self.number)

    def item(self):
        return self.number


@pytest.mark.parametrize("kind", [Tensor, np.array])
def test_a_scalar_tensor_is_a_number_in_the_table(kind):
    batch, _ = finished(lambda n: kind(n), [9, 0.5, 10])
    assert batch.table.sort_values("result")["n"].tolist() == [0.5, 9, 10]
    assert batch.best("result") is batch[2] and type(batch[2].value) is type(kind(1))
    batch, _ = finished(lambda n: {"loss": kind(n), "weights": np.ones(2)}, [9, 0.5, 10])
    assert batch.best("loss", mode="min") is batch[1] and batch.table["weights"][0].shape == (2,)


def test_a_nested_field_gets_a_column_beside_its_parent():
    @dataclass
    class Scores:
        acc: float

    batch, _ = finished(lambda n: {"eval": {"acc": n / 10, "by": Scores(-n), "rows": [n]}, "k": 1}, [1, 3, 2])
    assert list(batch.table) == ["n", "status", "eval", "eval.acc", "eval.by.acc", "k", "result", "error"]
    assert batch.best("eval.acc") is batch[1] and batch.table["eval"][0]["rows"] == [1]


def test_nested_fields_never_take_the_place_of_others():
    batch, _ = finished(lambda n: {"words": {f"{n} {k}": k for k in range(150)}, "last": n}, range(3))
    assert batch.table["last"].tolist() == [0, 1, 2] and batch.table.shape[1] == 106


def test_the_saved_card_keeps_the_users_sort():
    _, call = finished(lambda n: {"score": -abs(n - 20.25)}, range(40))
    for _ in range(2):
        exploration_of(call).command(call, "rows", "sort:2", "")
    html = saved(call)
    assert re.findall(r"<tr><th>(\d+)</th>", html)[:3] == ["20", "21", "19"]
    assert "Sorted by score, descending." in html


def test_a_batch_with_failures_says_so_in_its_heading():
    _, call = finished(lambda n: 1 / (n % 3), range(9))
    assert re.search(r'data-status="partly"[^>]*>!<.*done, 3 failed ·', saved(call))
    assert "done, 3 failed" in record_text(call)
    assert ">✓<" in saved(finished(lambda n: n, range(9))[1])


def test_long_inputs_share_a_little_room_and_results_keep_theirs():
    _, call = finished(lambda title, text: "L" * 60, [{"title": "T" * 500, "text": "X" * 500}])
    html = str(Renderer(live=True).view(call).to_html())
    assert [len(text) for text in re.findall(r"<td>([TXL]+)<", html)] == [24, 24, 60]
    assert html.count("Show the whole value") == 2


def test_a_callback_sends_metrics_and_each_fold_is_a_curve_of_its_own():
    def train(callback):
        for epoch in range(4):
            callback(epoch)

    @tool_async
    def folds(ctx: ToolRunContext):
        for fold in range(3):
            train(lambda epoch, fold=fold: ctx.send_partial(Metrics(step=epoch, loss=fold - epoch)))

    task = folds.start()
    task.result(60)
    (chart,), _ = charts_of(run_of(task).call.metrics)
    assert [[point.step for point in curve.points] for curve in chart.curves] == [[0, 1, 2, 3]] * 3
    assert len(task.metrics) == 12


def test_long_curves_keep_their_ends_and_falling_steps_are_one_curve():
    log, falling = MetricLog(), MetricLog()
    for fold in range(5):
        for step in range(3_000):
            log.add(Metrics(step=step, loss=math.sin(step + fold)))
        ends = [(points[0].step, points[-1].step) for points in log.series["loss"].curves()]
        assert ends == [(0, 2_999)] * (fold + 1)
    for step in (9, 6, 3, 0):
        falling.add(Metrics(step=step, loss=1))
    assert len(falling.series["loss"].curves()) == 1
