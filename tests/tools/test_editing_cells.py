"""Reading, editing and running cells, on a notebook in memory. The page's side is in tests/browser."""

import re

import pytest
from conversing import PATIENCE, outputs, told, tool_results, until

from evaluation.notebook import MemoryNotebook
from nbtools import notebook_tools
from nbtools.host import current_host
from nbtools.render.html.renderer import Renderer
from nbtools.testing import ScriptedModel, call
from nbtools.transcript.cells import Cell, CellChange

READ = call("read_cells")


@pytest.fixture
def notebook():
    notebook = MemoryNotebook(
        [Cell("a", "code", "n = 1"), Cell("b", "code", "n + 1"), Cell("m", "markdown", "# N")]
    )
    with notebook.in_host({}):
        yield notebook


@pytest.fixture
def editor(make_agent, notebook):
    def make(*steps, on_approval=lambda request: True):
        return make_agent(ScriptedModel(*steps, then="ok"), [notebook_tools], on_approval=on_approval)

    return make


@pytest.fixture
def answers(editor):
    def run(*steps):
        (agent := editor(*steps)).send("Go")
        return [result["content"][0]["text"] for result in tool_results(agent.agent.messages)]

    return run


def sources(notebook):
    return [cell.source for cell in notebook.state.cells]


def edit(cell, source):
    return call("edit_cell", cell=cell, source=source)


def long_notebook(count):
    body = "\n".join(["value = 'twenty characters'"] * 15)
    return MemoryNotebook(Cell(f"id-{n}", "code", f"step = {n}\n{body}") for n in range(1, count + 1)).state


def test_cells_come_in_order_as_an_outline_with_the_nearest_in_full(notebook, answers):
    notebook.state = long_notebook(40)
    outline, second, too_many, none = answers(
        READ, call("read_cells", start=2, stop=2), call("read_cells", start=2), call("read_cells", start=50)
    )
    assert re.findall(r"^Cell (\d+) ", outline, re.M) == [str(n) for n in range(1, 42)]
    assert "Cell 2 (code, not run, id id-2): step = 2 [+15 lines]" in outline
    assert "id id-40):\n```python\nstep = 40\n" in outline and "Cut short" not in outline
    assert re.findall(r"step = \d+\nvalue", second) == ["step = 2\nvalue"]
    last = int(re.findall(r"step = (\d+)", too_many)[-1])
    assert too_many.endswith(f"read_cells(start={last + 1}, stop=41).")
    assert "from 1 to 41" in none


def test_the_outline_of_a_huge_notebook_says_what_it_leaves_out(notebook, answers):
    notebook.state = long_notebook(3000)
    (outline,) = answers(READ)
    assert "3,001 cells" in outline and re.search(r"Only cells \d+ to 3001 are listed", outline)


def test_a_cell_is_edited_only_once_all_of_it_has_been_read(notebook, answers):
    notebook.state = long_notebook(40)
    read = call("read_cells", start=1, stop=1)
    _, refused, _, _, done = answers(READ, edit("id-1", "x = 1"), read, READ, edit("id-1", "x = 1"))
    assert "read_cells(start=1, stop=1)" in refused and "was changed" in done
    assert sources(notebook)[0] == "x = 1"


def test_what_the_user_has_typed_since_the_read_is_not_overwritten(notebook, answers):
    notebook.after_read.append(lambda: notebook.type("a", "n = 7"))
    # The second read comes too late for an edit that was written along with it.
    _, edited, deleted, _, blind = answers(
        READ, edit("a", "n = 2"), call("delete_cell", cell="a"), [[READ, edit("a", "n = 2")]]
    )
    assert all("has changed since you read it" in text for text in (edited, deleted, blind))
    assert sources(notebook)[0] == "n = 7"


@pytest.mark.parametrize("change", [edit("a", "n = 2"), call("run_cells", cells=["a"])])
def test_nor_is_what_the_user_types_while_the_question_is_open(notebook, editor, change):
    agent = editor(READ, change, on_approval=lambda request: not notebook.type("a", "n = 7"))
    agent.send("Go")
    assert "The user has changed cell a" in told(agent.agent.messages)[1]
    assert sources(notebook)[0] == "n = 7" and "n" not in current_host().namespace


def test_a_cell_with_a_secret_keeps_it(notebook, answers, monkeypatch):
    monkeypatch.setenv("FLIGHTS_API_KEY", "k-0123456789abcdef")
    notebook.type("a", source := "key = 'k-0123456789abcdef'\nn = 1")
    masked = "key = '[secret: FLIGHTS_API_KEY]'\nn = 2"
    read, *refusals = answers(READ, edit("a", masked), edit("a", "key = '…'"), call("delete_cell", cell="a"))
    assert "0123456789" not in read and all("secret" in text for text in refusals)
    assert sources(notebook)[0] == source


@pytest.mark.parametrize(
    ("step", "why"),
    [
        (edit("own", "x"), "own cell"),
        (call("delete_cell", cell="own"), "own cell"),
        (edit("2", "x"), "A position is no id"),
        (call("add_cell", source="x", after="nowhere"), "No cell has the id"),
        (call("add_cell", source="x" * 100_001), "the limit is 100,000"),
        (call("run_cells", cells=["a", "m"]), "only code can be run"),
    ],
)
def test_what_would_fail_is_refused_before_the_user_is_asked(notebook, editor, asked, step, why):
    before, agent = sources(notebook), editor(READ, step, on_approval=None)
    agent.send("Go")
    assert why in told(agent.agent.messages)[1]
    assert not asked and sources(notebook) == before


@pytest.mark.parametrize(
    ("source", "is_refused"),
    [
        ("%%agent\nHi", True),
        ("%agent fix", True),
        ("turn = helper.send('Hi')", True),
        ("AsyncAgent(model='demo').submit('Hi')", True),
        ("pool.submit(print)  # helper.send('Hi')", False),
    ],
)
def test_a_cell_that_prompts_an_agent_is_not_run(notebook, editor, source, is_refused):
    notebook.type("a", source)
    agent = current_host().namespace["helper"] = editor(call("run_cells", cells=["a"]))
    agent.send("Go")
    assert ("prompts an agent" in told(agent.agent.messages)[0]) == is_refused


def test_cells_that_are_added_after_one_cell_keep_their_order(notebook, answers):
    answers(
        [
            [
                call("add_cell", source="# Why", kind="markdown", after="a"),
                call("add_cell", source="x", after="a"),
            ]
        ]
    )
    assert sources(notebook)[:4] == ["n = 1", "# Why", "x", "n + 1"]
    assert notebook.state.cells[1].kind == "markdown"


CHANGES = [[edit("a", "n = 2 < 3"), call("delete_cell", cell="m"), call("run_cells", cells=["a"])]]


@pytest.mark.parametrize("answer", ["Approve", "Deny"])
def test_the_changes_of_one_message_are_one_review_of_diffs(notebook, editor, asked, answer):
    before, agent = sources(notebook), editor(READ, CHANGES, on_approval=None)
    turn = agent.submit("Go")
    until(lambda: asked)
    html = Renderer(live=True).view(turn._record).to_html()
    assert "<del>- n = 1\n</del><ins>+ n = 2 &lt; 3\n</ins>" in html
    assert re.findall('change-title">(.*?)<', html) == ["Edit cell 1", "Delete cell 3", "Run cell 1"]
    asked[0].actions[answer]()
    agent.wait(PATIENCE)
    assert len(asked) == 1
    assert sources(notebook) == (before if answer == "Deny" else ["n = 2 < 3", "n + 1", "%%agent"])
    assert current_host().namespace.get("n") == (None if answer == "Deny" else True)


def test_a_typed_question_has_the_diffs_too(editor, asked):
    agent, questions = editor(READ, CHANGES, on_approval=None), []
    agent.submit("Go")
    until(lambda: asked)
    asked[0].ask_with(lambda question: questions.append(question) or "n")
    assert "Edit cell 1:\n  - n = 1\n  + n = 2 < 3\nDelete cell 3:\n  - # N\n" in questions[0]


def test_a_rule_decides_each_call_of_a_review_by_itself(notebook, editor, asked):
    rule = {"edit_cell": True, "delete_cell": None, "run_cells": False}
    agent = editor(READ, CHANGES, on_approval=lambda request: rule[request.name])
    agent.submit("Go")
    until(lambda: asked)
    assert asked[0].name == "delete_cell"
    asked[0].approve()
    agent.wait(PATIENCE)
    assert sources(notebook) == ["n = 2 < 3", "n + 1", "%%agent"] and "n" not in current_host().namespace


def test_cells_run_in_order_up_to_the_first_that_fails(notebook, answers):
    notebook.type("b", "print('before', end='')\nn / 0")
    (text,) = answers(call("run_cells", cells=["a", "b", "a"]))
    assert "ZeroDivisionError" in text and "line 2" in text
    assert text.endswith("Run cell 1:\nRun cell 2:\nbefore")


def test_cells_run_in_the_background_and_the_model_gets_each_value(notebook, editor):
    notebook.type("a", "n = 41\nn")
    agent = editor(call("run_cells", cells=["a", "b"], background=True))
    turn = agent.send("Go")
    agent.wait(PATIENCE)
    assert outputs(agent.agent.messages) == ["Run cell 1:\n41\nRun cell 2:\n42"]
    assert turn.tasks[0].value == 42 and turn.code == []


def test_where_cells_are_out_of_reach_nobody_is_told_otherwise_and_the_user_gets_the_text(make_agent):
    steps = [call("add_cell", source="Late flights", kind="markdown"), edit("a", "n = fixed()")]
    agent = make_agent(ScriptedModel(*steps, "ok"), [notebook_tools], on_approval=lambda request: True)
    turn = agent.send("Go")
    assert all("no cell was added or changed" in text for text in told(agent.agent.messages))
    assert [one.status for one in turn._record.calls.values()] == ["failed", "failed"]
    html = Renderer(live=True).view(turn._record).to_html()
    assert "Late flights" in html and "fixed" in html and html.count('class="nbt-code"') == 2
    assert turn.undo() == "There are no changes to cells to undo."


def test_a_diff_leaves_out_only_lines_that_are_the_same():
    old = [f"line {n}" for n in range(20)]
    change = CellChange("edit", "a", "code", "\n".join(old), "\n".join([*old[:9], "new", *old[10:]]))
    assert "".join(sign for sign, _ in change.diff()) == "…   -+   …"
