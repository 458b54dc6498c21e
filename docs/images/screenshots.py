"""Takes the manual's pictures of the views, in real JupyterLab. Run: python docs/images/screenshots.py"""

import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import expect

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]

SETUP = '''
%load_ext nbtools
import threading
import numpy as np, pandas as pd
from nbtools import AsyncAgent, Rows, progress, tool, tool_async

picture_taken = threading.Event()

@tool_async
def bootstrap(path: str, draws: int = 20_000):
    """Bootstrap the mean of each measurement, by species."""
    birds = pd.read_csv(path).dropna()
    groups = birds.melt("species", birds.columns[2:6]).groupby(["species", "variable"])["value"]
    rng = np.random.default_rng(0)
    for done, ((species, measure), values) in enumerate(progress(groups, label="groups")):
        values, means = values.to_numpy(), []
        for draw in progress(range(draws), label="draws"):
            if (done, draw) == (8, draws * 3 // 8):
                picture_taken.wait()
            means.append(rng.choice(values, len(values)).mean())
        low, high = np.percentile(means, [2.5, 97.5]).round(1)
        mean = values.mean().round(1)
        yield Rows([dict(species=species, measure=measure, birds=len(values), mean=mean, low=low, high=high)])

@tool_async
def count_birds(path: str):
    """Count the birds in a file."""
    return f"{len(pd.read_csv(path))} birds"

@tool(approve=True)
def drop_incomplete(path: str):
    """Drop incomplete rows from a file."""
    pd.read_csv(path).dropna().to_csv(path, index=False)

agent = AsyncAgent(model="demo", tools=[bootstrap, count_birds, drop_incomplete])
'''

# The model is scripted, as the picture says.
ANALYST = """
from nbtools import notebook_tools
from nbtools.testing import ScriptedModel, call

birds, draws = pd.read_csv("penguins.csv"), iter(range(1000))

def resample(values):
    if next(draws) == 620:
        threading.Event().wait()
    return values.sample(frac=1, replace=True)

chart = 'birds.groupby("species").%s.mean().plot.barh(figsize=(6, 1.3))'
loop = 'means = [resample(birds.body_mass_g).mean() for _ in progress(range(1000), label="draws")]'
model = ScriptedModel(
    call("inspect_variable", name="birds"),
    call("run_python", code=chart % "body_mass_g"),
    call("run_python", code=loop, background=True),
    "Gentoos are the heaviest. I am resampling the mean, and will report when that ends.",
)
agent = AsyncAgent(model=model, tools=notebook_tools)
"""


def take(notebook, cell, name):
    for theme in ("Light", "Dark"):
        notebook.theme(theme)
        notebook.page.mouse.move(0, 0)
        cell.element.screenshot(path=HERE / f"{name}-{theme.lower()}.png")


def main():
    sys.path.insert(0, str(ROOT / "tests" / "browser"))
    from jupyter_lab import running_lab

    with TemporaryDirectory() as folder, running_lab(folder) as lab:
        shutil.copy(ROOT / "notebooks" / "data" / "penguins.csv", lab.root)
        page = lab.new_page(viewport={"width": 1000, "height": 1200}, device_scale_factor=1.5)
        with lab.open(page=page) as notebook:
            page.add_style_tag(content=".jp-cell-toolbar, .jp-Collapser, .nbt-notice { visibility: hidden }")
            page.add_style_tag(content=".jp-Cell { outline: none !important; box-shadow: none !important }")
            notebook.run(SETUP)
            notebook.clear()
            cell = notebook.run("%%agent\nBootstrap the means in penguins.csv")
            expect(cell.output).to_contain_text("8 / 12")
            expect(cell.output).to_contain_text("7,500 / 20,000")
            take(notebook, cell, "views")

            notebook.quietly("picture_taken.set()")
            cell.wait_until_plain()
            notebook.quietly("agent = AsyncAgent(model='demo', tools=[count_birds, drop_incomplete])")
            notebook.clear()
            page.add_style_tag(content=".nbt .nbt-chat > .nbt-scroller { height: auto !important }")
            cell = notebook.run("agent.chat()")
            for prompt, sign in (
                ("Count the birds in penguins.csv", "Follow-up on count_birds"),
                ("Drop the incomplete rows from penguins.csv", "Waiting for you"),
            ):
                cell.output.get_by_role("textbox").fill(prompt)
                cell.button("Send").click()
                expect(cell.output).to_contain_text(sign)
            take(notebook, cell, "chat")

            notebook.quietly(ANALYST)
            notebook.clear()
            cell = notebook.run("%%agent --no-wait\nDo the species differ in mass? How sure is the mean?")
            cell.button("Always allow").click()
            expect(cell.output).to_contain_text("620 / 1,000")
            expect(cell.output).to_contain_text("replied in")
            take(notebook, cell, "notebook")


if __name__ == "__main__":
    main()
