"""Whatever a tool ends with is shown once, in the card and in its text."""

import re

import pandas as pd
import pytest
from IPython.display import JSON, Markdown

from nbtools import Rows, tool_async
from nbtools.render.html.renderer import Renderer
from nbtools.render.text import call_text, record_text

ROWS = [{"a": 7001}, {"a": 7002}]


def ended(*yielded, returned=None):
    @tool_async
    def work():
        """Work."""
        yield from yielded
        return returned

    task = work.start()
    task.result(60)
    return task._run.call


def forms(call):
    html = str(Renderer(live=False, prompts=False).view(call).to_html())
    return re.sub("<thead>.*?</thead>", "", html), record_text(call)


@pytest.mark.parametrize(
    ("yielded", "returned"),
    [
        (["working", "the answer"], None),
        ([], Markdown("**the answer**")),
        ([], JSON({"the answer": 42})),
    ],
)
def test_a_result_that_is_drawn_as_the_partial_is_in_the_text_too(yielded, returned):
    call = ended(*yielded, returned=returned)
    assert record_text(call).count("the answer") == 1


def test_a_turns_text_has_the_results_that_its_cards_keep_in_sight():
    assert "the answer" in call_text(ended("the answer"))
    assert "the answer" not in call_text(ended(returned="the answer"))


def test_a_frame_of_the_same_shape_as_the_rows_is_shown():
    for form in forms(ended(Rows(ROWS), returned=pd.DataFrame({"score": [7777, 8888]}))):
        assert (form.count("7001"), form.count("7777")) == (1, 1)


def test_a_sorted_copy_of_the_rows_is_shown():
    for form in forms(ended(Rows(ROWS), returned=pd.DataFrame(ROWS[::-1]))):
        assert form.count("7001") == 2


@pytest.mark.parametrize("returned", [None, pd.DataFrame(ROWS)])
def test_rows_are_shown_once_beside_an_earlier_summary(returned):
    for form in forms(ended(pd.DataFrame({"mean": [7777]}), Rows(ROWS), returned=returned)):
        assert (form.count("7001"), form.count("7777")) == (1, 1)
