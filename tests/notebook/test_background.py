"""`%%background` in a real kernel, and the rule by which later cells wait."""

import random
from pathlib import Path

import pytest
from conversing import until
from kernels import Kernel


class Notebook:
    """Cells from a front end that has a user. In a cell, `cue(name)` waits for `go(name)`."""

    def __init__(self, kernel):
        self.kernel, self.value = kernel, kernel.value
        self.folder = kernel.value("os.getcwd()")
        kernel.run("def cue(name):\n    while not os.path.exists(name): time.sleep(0.005)")
        self._made = []

    def queue(self, code, cell_id=None):
        return self.kernel.queue(code, [], cell_id=cell_id)

    def run(self, code, cell_id=None):
        return self.kernel.run(code, [], cell_id=cell_id)

    def waiting(self, code):
        cell = self.queue(code)
        self.kernel.until(lambda: cell.reply or "waits for the background cell" in str(cell.messages))
        assert not cell.reply
        return cell

    def go(self, name):
        self._made.append(path := Path(self.folder, name))
        path.touch()

    def close(self):
        self.run(
            "from nbtools.tools.held_variables import HOLDS\n"
            "for hold in HOLDS:\n    hold.is_replaced = True\n    hold.run.cancel()"
        )
        for path in self._made:
            path.unlink()


@pytest.fixture
def notebook(kernel):
    made = Notebook(kernel)
    yield made
    made.close()


def test_a_cell_is_a_task_with_a_card_and_needs_no_strands(tmp_path):
    with Kernel(tmp_path) as kernel:
        kernel.run("%load_ext nbtools\nimport sys\nfrom nbtools import Metrics, progress")
        body = "for i in progress(range(3), label='steps'): display(Metrics(loss=i))\n"
        body += "print('hello')\nx = 6\nx * 7"
        card = kernel.run(f"%%background -o task\n{body}", [])
        assert kernel.run("print(x, task.result(), len(task.metrics))", []).printed == "6 42 3\n"
        kernel.until(lambda: "done" in card.shown)
        assert all(part in card.shown for part in ("steps", "hello", "42", "loss")) and not card.printed
        assert kernel.value("'strands' in sys.modules") is False


def test_displayed_rows_and_progress_are_drawn_as_if_they_were_yielded(notebook):
    notebook.run("from nbtools import Progress, Rows")
    body = "for n in (1, 2): display(Rows([{'square': n * n}]), Progress(n, 2, 'numbers'))"
    card = notebook.run(f"%%background -o task\n{body}")
    assert notebook.run("task.result()\nprint(task.table.square.tolist())").printed == "[1, 4]\n"
    notebook.kernel.until(lambda: "done" in card.shown)
    assert "2 / 2" in card.shown and "Rows(data" not in card.shown


@pytest.mark.parametrize("has_user", [True, False])
def test_an_interrupt_at_any_line_of_its_start_leaves_no_task_that_never_ends(notebook, has_user):
    """Without a user the cell waits for its task, so an interrupt must end even one that would go on."""
    body = "x = 1" if has_user else "cue('never')"
    cell = f"""
import nbtools.notebook.background_cells  # Or the lines of its import would be counted.
from interrupting import interrupt_each_line
from nbtools.tasks.scheduler import pending_tasks
start = lambda: get_ipython().run_cell_magic("background", "-o task", {body!r})
earlier, task = set(pending_tasks()), None
has_ended = lambda: task is None or task.status in ("done", "cancelled")
check = lambda: until(lambda: earlier.issuperset(pending_tasks()) and has_ended())
assert interrupt_each_line(start, "nbtools/notebook/background_cells", after=check) > 5
"""
    notebook.kernel.run(cell, [] if has_user else None)


def test_only_a_cell_that_names_its_variables_waits(notebook):
    notebook.run("import math\nrate, other = 1, 1\ndef scaled(): return rate * 2\ndef one(): return 1")
    notebook.run("%%background -o task\nimport json\nfor _ in 'a': cue('a')\nrate = math.floor(5.5) * one()")
    free = "import math\nfor _ in 'a': print(other, math.pi > 3, one(), json.dumps(task.status))"
    assert notebook.run(free).printed == '1 True 1 "running"\n'
    later = notebook.waiting("print(scaled())")
    assert "which uses rate" in str(later.messages)
    notebook.go("a")
    assert notebook.kernel.finish(later).printed == "10\n"


def test_background_cells_wait_for_each_other_in_their_cards_and_many_run_at_once(notebook):
    for n in range(12):
        notebook.run(f"%%background -o t{n}\ncue('a')\nv{n} = {n}")
    card = notebook.run("%%background -o last\nw = v3 + 1")
    assert "waits for the background cell" in str(card.messages) and notebook.value("last.status") == "queued"
    notebook.run("until(lambda: t11.status == 'running')")
    notebook.go("a")
    assert notebook.run("print(w)").printed == "4\n"


@pytest.mark.parametrize(
    ("ending", "why"), [("1 / 0", "failed with ZeroDivisionError"), ("task.cancel()", "was cancelled")]
)
def test_after_a_failure_or_a_cancel_the_waiting_cells_fail_and_say_why(notebook, ending, why):
    notebook.run("x = 'old'")
    notebook.run(f"%%background -o task\ncue('a')\n{ending}\nx = 'new'")
    notebook.run("%%background -o second\ny = x")
    later = notebook.waiting("print(x)")
    notebook.go("a")
    notebook.kernel.finish(later)
    assert why in later.error and "it needs x" in later.error and not later.printed
    notebook.run("until(lambda: second.status == 'failed')")
    assert why in notebook.value("str(second.error)")


def test_a_cell_that_was_queued_behind_a_quick_failure_fails_too(notebook):
    notebook.run("x = 'old'")
    codes = ["%%background -o task\nx = 1 / 0", "until(lambda: task.error)", "print(x)"]
    *_, last = map(notebook.kernel.finish, list(map(notebook.queue, codes)))
    assert "ZeroDivisionError" in last.error
    assert "x = 1 / 0\n```" in notebook.value("get_ipython().run_line_magic('agent', 'fix -o t') or t.prompt")
    assert notebook.run("print(x)").printed == "old\n"


def test_running_the_cell_again_cancels_its_earlier_run(notebook):
    notebook.run("%%background -o first\ncue('never')\nx = 1", "a")
    again = notebook.run("%%background -o second\nx = 2", "a")
    assert notebook.run("print(x, first.status)").printed == "2 cancelled\n" and len(again.outputs) == 1


def test_an_interrupt_ends_the_wait_and_not_the_task(notebook):
    notebook.run("%%background -o task\ncue('a')\nx = 1")
    later = notebook.waiting("print(x)")
    notebook.kernel.manager.interrupt_kernel()
    assert notebook.kernel.finish(later).error.startswith("KeyboardInterrupt")
    notebook.go("a")
    assert notebook.run("print(x)").printed == "1\n"


def test_with_no_user_the_cell_runs_to_its_end_and_fails_as_any_cell(kernel):
    kernel.run("%%background\ntime.sleep(0.05)\nos.environ['ENDED'] = 'yes'")
    assert kernel.value("os.environ.pop('ENDED')") == "yes"
    assert kernel.fail("%%background\n1 / 0").error.startswith("ZeroDivisionError")
    assert "does not take '--wait'" in kernel.fail("%%background --wait\npass").error


def test_the_agents_code_and_attachments_wait_and_watch_wakes_it(notebook):
    notebook.run(
        "x = 'old'\nsteps = [call('run_python', code='x'), call('inspect_variable', name='z')]\n"
        "model = ScriptedModel(steps, then='ok')\n"
        "agent = AsyncAgent(model=model, tools=notebook_tools, on_approval=lambda request: True)"
    )
    notebook.run("%%background --watch\ncue('a')\nx = 'new'\nprint('trained')")
    notebook.run("%%background\ncue('b')\nz = 'newer'")
    notebook.run("turn = agent.submit('Go')\nasked = agent.submit('And ' + chr(64) + 'x?')")
    calls = "[call.notes for call in turn._record.calls.values()]"
    notebook.kernel.until(lambda: "which uses x" in str(notebook.value(calls)))
    assert "which uses x" in notebook.value("asked._record.waiting")
    notebook.go("a")
    notebook.kernel.until(lambda: "which uses z" in str(notebook.value(calls)))
    notebook.go("b")
    notebook.run("agent.wait()")
    ran, inspected = notebook.value("told(agent.agent.messages)")
    assert "new" in ran and "newer" in inspected
    assert "new" in notebook.value("asked._record.attachments[0].text")
    assert notebook.value("outputs(agent.agent.messages)") == ["trained"]


@pytest.mark.parametrize(
    ("slow", "later"),
    [
        ("for n in [1]: globals()[f'made_{n}'] = 2", "print(made_1)"),
        ("exec('fresh = 2')", "print(fresh)"),
        ("x = 2", "print(globals()['X'.lower()])"),
        ("from math import *", "print(floor(2.5))"),
        ("from colorsys import *", "print(rgb_to_hsv(2, 2, 2)[2])"),
        ("frame = pd.DataFrame({'a': [2]})", "print(duckdb.sql('SELECT a FROM one o, frame').df().a[0])"),
        ("frame = pd.DataFrame({'a': [2]})", "print(duckdb.sql(text).df().a[0])"),
    ],
)
def test_a_name_that_is_computed_starred_or_in_sql_counts(notebook, slow, later):
    notebook.run(
        "import duckdb, pandas as pd\nframe, one = pd.DataFrame({'a': [1]}), pd.DataFrame({'b': [1]})\n"
        "x, floor, text = 1, str, 'select a from frame'"
    )
    notebook.run(f"%%background -o task\ncue('a')\n{slow}")
    assert notebook.run("print(task.status != 'done', os.sep)").printed == "True /\n"
    waiting = notebook.waiting(later)
    notebook.go("a")
    assert notebook.kernel.finish(waiting).printed == "2\n", waiting.error


@pytest.mark.parametrize(
    "step",
    [
        "call('look')",
        "call('run_many', tool='look', items=[{}])",
        "call('run_many', tool='size', items=[{'frame': 'x'}])",
    ],
)
def test_a_tool_waits_for_a_variable_that_it_reads_or_is_given(notebook, step):
    notebook.run(
        "import pandas as pd\nx, seen = pd.DataFrame(), []\n"
        "def look(): seen.append(len(x))\ndef size(frame: pd.DataFrame): seen.append(len(frame))\n"
        "tools = [*notebook_tools, tool_async(look), tool_async(size)]\ndel look\n"
        f"model = ScriptedModel([call('list_variables'), {step}], then='ok')\n"
        "agent = AsyncAgent(model=model, tools=tools)"
    )
    notebook.run("%%background\ncue('a')\nx = pd.DataFrame({'a': [1, 2]})")
    notebook.run("turn = agent.submit('Go')")
    calls = "[call.notes for call in turn._record.calls.values()]"
    notebook.kernel.until(lambda: "which uses x" in str(notebook.value(calls)))
    notebook.go("a")
    assert notebook.run("agent.wait()\nprint(seen)").printed == "[2]\n"


def test_an_agent_does_not_wait_for_the_background_cell_that_prompted_it(notebook):
    notebook.run(
        "steps = [call('run_python', code='until(lambda: x == 2)', background=True), 'Started.']\n"
        "model = ScriptedModel([*steps, call('run_python', code='x *= 10')], then='ok')\n"
        "agent = AsyncAgent(model=model, tools=notebook_tools, on_approval=lambda request: True)"
    )
    notebook.run("%%background\nx = 1\nagent.send('Raise @x')\nx = 2\nagent.wait()")
    assert notebook.run("print(x)").printed == "20\n"


def test_code_has_commands_and_magics_but_cannot_end_the_kernel_or_ask(notebook):
    codes = [
        "exit()",
        "quit(keep_kernel=False)",
        "!echo {6 * 7}",
        "%pip --version",
        "pip install x",
        "input()",
    ]
    notebook.run(
        f"steps = [call('run_python', code=code) for code in {codes!r}]\n"
        "model = ScriptedModel(steps, 'ok')\n"
        "agent = AsyncAgent(model=model, tools=notebook_tools, on_approval=lambda request: True)\n"
        "agent.send('Go')"
    )
    ended, left, echoed, pip, advice, asked = notebook.value("told(agent.agent.messages)")
    assert "exit() ended this code" in ended and "exit() ended" in left and echoed.strip() == "42"
    assert "pip" in pip and "SyntaxError" not in pip and "%pip install" in advice and "Nobody can" in asked
    notebook.run("%%background -o task\ncue('a')\ntry: input()\nfinally: open('asked', 'w')")
    notebook.go("a")
    until(Path(notebook.folder, "asked").exists)  # Between cells, `input` is another function.
    Path(notebook.folder, "asked").unlink()
    assert "Nobody can answer" in notebook.kernel.fail("task.result()").error


def generated(seed):
    """Cells over a few variables, which they reach in every way that the rule covers."""
    chance, names = random.Random(seed), "abcde"
    cells = [
        "import functools, time\na = b = c = d = e = 1\nlog, table = [], {'k': 0}\n"
        "def f(): return a\ndef g(): return f() + b\nsteps = [g]\n"
        "class Box:\n    rate = 1\n    def read(self): return c + self.rate\nbox = Box()"
    ]
    for n in range(14):
        x, y, z = chance.choices(names, k=3)
        cells.append(
            chance.choice(
                [
                    f"{x} = ({y} * 3 + {z} + {n}) % 1009",
                    f"{x} += {n}",
                    f"{x} = g() % 1009",
                    f"{x} = box.read() + steps[0]()",
                    f"def f(): return {y} + {n}",
                    f"@functools.wraps(len)\ndef g(): return f() * {y}",
                    f"def bump():\n    global {x}\n    {x} += 1\nbump()",
                    f"log.append({x})",
                    f"table['k'] = {y}",
                    f"{x} = table['k'] + len(log)",
                    f"Box.rate = {y}",
                    f"{x} = sum(i * {y} for i in range(3))",
                    f"del {x}\n{x} = {n}",
                    f"%time {x} = {y} + {n}",
                    f"{x} = eval('{y} + 1')",
                    f"from math import {chance.choice(['floor', 'ceil'])} as near\n{x} = near({y} / 2)",
                ]
            )
        )
    return chance, [*cells, "print([a, b, c, d, e, log, table, Box.rate, g()])"]


@pytest.mark.parametrize(
    "seeds", [range(6), pytest.param(range(6, 100), marks=pytest.mark.full)], ids=["6", "94"]
)
def test_run_all_gives_the_same_with_and_without_the_magic(notebook, seeds):
    def run_all(cells):
        ran = list(map(notebook.kernel.finish, list(map(notebook.queue, cells))))
        assert not any(cell.error for cell in ran), cells
        return ran[-1].printed

    for seed in seeds:
        chance, (first, *middle, last) = generated(seed)
        slow = [
            f"%%background\ntime.sleep({chance.choice([0, 0.02, 0.08])})\n{cell}"
            if chance.random() < 0.5
            else cell
            for cell in middle
        ]
        assert run_all([first, *slow, last]) == run_all([first, *middle, last]), slow


def test_the_default_agent_has_a_board_and_an_export(kernel):
    kernel.run("%%agent\nHello there")
    assert "Tasks: none yet" in kernel.run("%agent board").shown
    assert "talk.md" in kernel.run("%agent export talk.md").printed
    assert "Hello there" in kernel.value("open('talk.md').read()")
    assert "End it with .md or .html" in kernel.fail("%agent export talk.pdf").error
    assert "Give the file's name" in kernel.fail("%agent export").error
