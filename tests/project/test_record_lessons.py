"""Recording the course on a model, with one command."""

import sys

import nbformat
import pytest
import record_lessons
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook
from providers import call
from run_notebooks import read

SETUP = '''%load_ext nbtools
from nbtools import AsyncAgent, tool_async

MODEL = "demo"

@tool_async
def double(number: int):
    """Double a number."""
    return 2 * number

agent = AsyncAgent(model=MODEL, tools=[double])'''
SOLUTION = '<details><summary>Solution</summary>\n\n```python\nagent.ask("And of 5?")\n```\n\n</details>'


@pytest.fixture
def course(tmp_path, monkeypatch):
    cells = [new_code_cell(SETUP), new_code_cell("%%agent --wait\nTwice 21?"), new_markdown_cell(SOLUTION)]
    nbformat.write(new_notebook(cells=cells), tmp_path / "01-twice.ipynb")

    def record(model):
        monkeypatch.setattr(sys, "argv", ["record_lessons.py", model, "--course", str(tmp_path)])
        return record_lessons.main()

    return tmp_path / "01-twice.ipynb", record


def test_a_lesson_and_its_solution_are_recorded_and_then_play_with_no_provider(course, serve):
    lesson, record = course
    server = serve("openai")
    server.script += [call("double", number=21), "Working on it.", "That makes 42.", "Ten."]
    assert record(server.model) == 0
    setup, question, _ = read(lesson).cells
    assert f'"replay:recordings/01-twice.jsonl"  # Replies recorded on {server.model}.' in setup.source
    assert "That makes 42." in question.outputs[0].data["text/plain"]
    assert "Ten." in (lesson.parent / "recordings" / "01-twice.jsonl").read_text()
    assert len(server.requests) == 4


def test_a_lesson_that_fails_on_the_model_is_left_as_it_was(course, serve):
    lesson, record = course
    server, before = serve("openai"), lesson.read_bytes()
    server.respond = 401
    assert record(server.model) == 1
    assert lesson.read_bytes() == before
    assert not (lesson.parent / "recordings").exists()


def test_a_lesson_whose_agent_needs_the_open_notebook_is_left_as_it_was(course, serve, capsys):
    lesson, record = course
    lesson.write_text(lesson.read_text().replace("tools=[double]", "tools=notebook_tools"))
    server, before = serve("openai"), lesson.read_bytes()
    assert record(server.model) == 0
    assert "needs the open notebook" in capsys.readouterr().out
    assert (lesson.read_bytes(), server.requests) == (before, [])
