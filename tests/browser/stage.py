"""What the page's tests run in the kernel: a tool and a turn that do as the test says."""

from contextlib import contextmanager
from pathlib import Path

SETUP = '''
%load_ext nbtools
import asyncio, os, queue, time
import ipywidgets, pandas as pd
from nbtools import *
from nbtools.events import *
from nbtools.testing import ScriptedModel, call
from nbtools.transcript.turn import TurnRecord
from nbtools.widgets import views

steps = queue.Queue()

@tool_async
def puppet(topic: str = "penguins"):
    """Yield each step, or call it, until a None."""
    mine = steps
    while (step := mine.get()) is not None:
        if isinstance(step, Exception):
            raise step
        yield step() if callable(step) else step
    return "All done"

def do(*some):
    for step in some:
        steps.put(step)

def wait_for(name):
    """A file is the one signal that gets through while a cell runs."""
    while not os.path.exists(name):
        time.sleep(0.02)

def rows(start, stop):
    return Rows([{"name": f"row-{n}", "square": n * n} for n in range(start, stop)])

def open_turn():
    global turn
    turn = TurnRecord("A question", "scripted")
    turn.begin()
    views.show(turn)

def say(text):
    turn.apply(TextDelta(text))
'''

AXE = Path(__file__).parents[2] / "js" / "node_modules" / "axe-core" / "axe.min.js"


@contextmanager
def staged(lab, **options):
    with lab.open(**options) as notebook:
        notebook.run(SETUP)
        yield notebook


def reset(notebook):
    """Make a shared notebook ready for the next test."""
    notebook.quietly("steps.put(None); steps = queue.Queue()")
    notebook.clear()
    return notebook


def row(cell, name):
    return cell.output.get_by_role("cell", name=name, exact=True)


def serious_violations(page):
    assert AXE.exists(), "axe-core is missing. Run 'npm ci' in js/."
    if not page.evaluate("'axe' in window"):
        page.evaluate(f"() => {{ const define = undefined; {AXE.read_text()}\n}}")
    # axe checks the page in one step, but works out selectors later, and throws if an element has moved
    # by then. A view moves whenever it is saved.
    violations = page.evaluate("async () => (await axe.run('.nbt', { selectors: false })).violations")
    return [
        (violation["id"], node["html"][:200], node["failureSummary"])
        for violation in violations
        if violation["impact"] in ("serious", "critical")
        for node in violation["nodes"]
    ]
