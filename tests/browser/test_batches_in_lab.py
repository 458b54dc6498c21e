"""A sweep and a labelling job, from start to end. Set NBTOOLS_SCREENSHOTS to a folder to keep pictures."""

import itertools
import os
import re
import time
from pathlib import Path

import pytest
from jupyter_lab import PATIENCE
from playwright.sync_api import expect
from providers import Error, ProviderServer

SWEEP = '''
import pathlib, time, warnings
import pandas as pd
from sklearn.datasets import load_digits
from sklearn.linear_model import SGDClassifier
from sklearn.model_selection import ParameterGrid, train_test_split
from nbtools import AsyncAgent, Metrics, progress, tool_async
from nbtools.testing import ScriptedModel, call

X, X_test, y, y_test = train_test_split(*load_digits(return_X_y=True), train_size=400, random_state=0)

@tool_async
def fit(rate: float, alpha: float, penalty: str):
    """Fit one classifier."""
    options = dict(learning_rate="constant", eta0=rate, alpha=alpha, penalty=penalty, random_state=0)
    model = SGDClassifier(**options)
    for epoch in progress(range(6), label="epochs"):
        model.partial_fit(X, y, classes=range(10))
        yield Metrics(step=epoch, accuracy=model.score(X_test, y_test), training=model.score(X, y))
    while rate == 0.1 and not pathlib.Path("sweep-go").exists():
        time.sleep(0.02)
    return model

rates, alphas = [1e-5, 1e-4, 1e-3, 1e-2, 0.1], [-1, 1e-3, 0.1, 1]
grid = pd.DataFrame(ParameterGrid({"rate": rates, "alpha": alphas, "penalty": ["l1", "l2"]}))
grid = grid.sort_values("rate", ignore_index=True, kind="stable")
'''

LABELLING = """
import os
from typing import Literal
import pandas as pd, pydantic
from nbtools import AsyncAgent, tool_async
os.environ.update({environment!r})

class Label(pydantic.BaseModel):
    mood: Literal["good", "bad"]

agent = AsyncAgent(model={model!r}, max_tokens={budget})

@tool_async
async def label(text: str):
    return await agent.ask_async(text, output=Label)

texts = [f"Review {{n}} is {{'good' if n % 3 else 'bad'}}" for n in range({rows})]
reviews = pd.DataFrame({{"text": texts}}, index=pd.Index(range(9000 + {rows}, 9000, -1), name="review"))
"""


def keep(cell, name):
    if folder := os.environ.get("NBTOOLS_SCREENSHOTS"):
        cell.page.set_viewport_size({"width": 1100, "height": 1500})
        for theme in ("Dark", "Light"):
            cell.notebook.theme(theme)
            cell.output.screenshot(path=Path(folder, f"{name}-{theme.lower()}.png"))


def test_a_sweep_is_one_card_whose_rows_sort_open_and_cancel(lab, notebook):
    notebook.run(SWEEP)
    cell = notebook.run("runs = fit.map(grid)\nruns")
    counts, table = cell.output.locator(".nbt-tally"), cell.output.get_by_role("table")
    expect(counts).to_contain_text("24 done · 10 failed · 4 running · 2 queued")
    expect(cell.output.locator(".nbt-call")).to_have_count(1)
    expect(cell.output.locator(".nbt-chart").first.locator(".nbt-linear path")).to_have_count(28)
    cell.button("Open row 35").click()
    opened = cell.output.locator(".nbt-opened")
    expect(opened.get_by_role("progressbar", name="epochs")).to_have_attribute("value", "6")
    keep(cell, "sweep")
    assert cell.output.bounding_box()["height"] <= 1200
    opened.get_by_role("button", name="Cancel").click()
    expect(counts).to_contain_text("1 cancelled · 4 running · 1 queued")
    cell.button("Open row 35").click()

    for _ in range(2):
        table.get_by_role("button", name="accuracy", exact=True).click()
    expect(table.locator("[aria-sort=descending]")).to_contain_text("accuracy")
    (lab.root / "sweep-go").touch()
    expect(counts).to_contain_text("29 done · 10 failed · 1 cancelled")
    best = notebook.value("runs.best('accuracy').id.rpartition('_')[2]")
    expect(table.locator("tbody tr").first.get_by_role("button").first).to_have_text(best)
    assert notebook.value("type(runs.best('accuracy').value).__name__") == "SGDClassifier"
    (saved,) = cell.wait_until_plain().saved()
    assert f"(item {best})" in saved["data"]["text/html"] and "29 done" in saved["data"]["text/plain"]
    keep(cell, "sweep-ended")

    asking = notebook.run("""
items = grid[grid.alpha > 0].tail(8).to_dict("records")
calls, many = [call("fit", **item) for item in items], call("run_many", tool="fit", table="grid")
agent = AsyncAgent(model=ScriptedModel(calls, "Started.", then="Noted."), tools=[fit])
agent.send("Try eight.");
""")
    expect(asking.output.locator(".nbt-tally")).to_have_text("8 done")
    expect(asking.output.locator(".nbt-call")).to_have_count(1)
    asking.button("Open row 2").click()
    expect(asking.output.locator(".nbt-opened")).to_contain_text("SGDClassifier")
    keep(asking, "grouped")

    asking = notebook.run("""
agent = AsyncAgent(model=ScriptedModel(many, "Started.", "The sweep is over."), tools=[fit])
agent.send("Sweep @grid.");
""")
    expect(asking.output.locator(".nbt-woken")).to_contain_text("The sweep is over.")
    expect(asking.output.locator(".nbt-tally")).to_have_text("30 done · 10 failed")
    assert asking.output.bounding_box()["height"] <= 1200
    keep(asking, "run-many")


@pytest.mark.timeout(600)
@pytest.mark.parametrize("rows", [300, pytest.param(5000, marks=pytest.mark.full)])
def test_labelling_slows_down_pauses_at_the_budget_and_retries_its_failures(notebook, rows):
    server, requests, refused = ProviderServer("openai"), itertools.count(1), set(range(7, rows, 100))

    def respond(request):
        number, mood = re.search(r"Review (\d+) is (\w+)", repr(request.sent)).groups()
        time.sleep(0.02)
        if int(number) in refused:
            return Error("invalid", message="The content was refused")
        if (count := next(requests)) % 250 == 100:
            return Error("rate_limit", wait=1)
        if count % 97 == 0:
            return 503
        return "Hard to say" if count % 41 == 0 else f'{{"mood": "{mood}"}}'

    server.respond = respond
    try:
        options = {"environment": server.environment, "model": server.model, "budget": 40 * rows}
        notebook.run(LABELLING.format(rows=rows, **options))
        cell = notebook.run("labels = label.map(reviews, concurrency=32)\nlabels")
        counts, slow = cell.output.locator(".nbt-tally"), {"timeout": PATIENCE + 50 * rows}
        expect(cell.output.get_by_role("group", name="Pause")).to_contain_text("budget of", **slow)
        expect(counts).to_contain_text(re.compile(r"tokens · \$[\d.]+ so far · about .* and \$[\d.]+ in all"))
        assert notebook.value("labels.status") == "running"
        keep(cell, "labelling")
        cell.button("Continue").click()
        expect(counts).to_contain_text(f"{rows - len(refused):,} done · {len(refused)} failed", **slow)
        refused.clear()
        cell.wait_until_plain().button("Retry").click()
        expect(counts).to_contain_text(f"{rows:,} done")
        notebook.run("""
table = labels.result()
pd.testing.assert_frame_equal(table[["text"]], reviews)
assert (table.mood == table.text.str.split().str[-1]).all() and table.error.isna().all()
""")
        keep(cell, "labelled")
    finally:
        server.close()
