"""What VS Code and Colab need of our messages, which holds with no page at all."""

import pytest
from kernels import Kernel

WIDGET = "application/vnd.jupyter.widget-view+json"
SETUP = """
import pandas as pd
from conversing import Gates
from nbtools import *
from nbtools.testing import ScriptedModel, call

gates = Gates()
agent = AsyncAgent(model=ScriptedModel(call("work", key="a"), "Started.", "Finished."), tools=[gates.tool])

def analyse():
    adding = [call("add_cell", source=source) for source in ("n = 1", "n + 1")]
    model = ScriptedModel([[call("read_cells"), *adding], "ok"])
    analyst = AsyncAgent(model=model, tools=notebook_tools, on_approval=lambda request: True, show=False)
    analyst.send("Go")
    print(analyst.agent.messages)
"""
COLAB = """
import sys, types
colab = sys.modules["google.colab.output"] = types.ModuleType("google.colab.output")
colab.enable_custom_widget_manager = lambda: None
colab._widgets = types.SimpleNamespace(_installed_url="manager.js")
"""


def of_kind(cells, *kinds):
    return [message for cell in cells for message in cell.messages if message["msg_type"] in kinds]


def outputs_of_a_turn(kernel, run):
    """Each state of its output, up to the follow-up, which the kernel's frame thread sends."""
    asking, other = run("agent.send('Go')", "a"), run("gates.finish('a')", "b")
    kernel.until(lambda: "Finished." in asking.shown)
    return [m["content"] for m in of_kind([asking, other], "display_data", "update_display_data")]


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    with Kernel(tmp_path_factory.mktemp("kernel")) as kernel:
        kernel.run(SETUP, answers=[], cell_id="vscode-notebook-cell:/a.ipynb#setup")
        yield kernel


class TestInVSCode:
    @pytest.fixture
    def run(self, kernel):
        return lambda code, cell: kernel.run(
            code, answers=[], cell_id=f"vscode-notebook-cell:/a.ipynb#{cell}"
        )

    def test_an_output_is_html_throughout_and_its_metadata_never_changes(self, kernel, run):
        first, *later = outputs_of_a_turn(kernel, run)
        assert later and all(state["metadata"] == first["metadata"] for state in later)
        assert all(set(state["data"]) == {"text/html", "text/plain"} for state in [first, *later])

    def test_a_cell_that_runs_again_is_cleared_and_given_the_script_before_its_view_is_displayed(self, run):
        run("Table(pd.DataFrame({'n': [1]}))", "table")
        again = run("Table(pd.DataFrame({'n': [1]}))", "table")
        cleared, script, shown = (
            of_kind([again], "clear_output")[0],
            next(m for m in of_kind([again], "comm_open") if "source" in m["content"]["data"]["state"]),
            of_kind([again], "display_data")[0],
        )
        assert again.messages.index(cleared) < again.messages.index(script) < again.messages.index(shown)
        (began,) = of_kind([again], "execute_input")
        assert (shown["header"]["date"] - began["header"]["date"]).total_seconds() >= 0.5

    def test_a_table_from_an_earlier_cell_is_introduced_again_for_a_window_that_has_reloaded(self, run):
        run("table = Table(pd.DataFrame({'n': [1]}))", "made")
        shown = run("table", "shown")
        opened = [message["content"]["comm_id"] for message in of_kind([shown], "comm_open")]
        assert shown.outputs[0]["metadata"]["nbtools"]["view"] in opened

    def test_cells_are_read_from_the_history_and_added_in_order_as_next_inputs(self, run):
        cell = run("analyse()", "analyst")
        assert "history instead" in cell.printed and "offered as the next input" in cell.printed
        below = []
        for payload in cell.reply["payload"]:  # VS Code and Notebook 6 put each right below the cell.
            assert (payload["source"], payload["replace"]) == ("set_next_input", False)
            below.insert(0, payload["text"])
        assert below == ["n = 1", "n + 1"]


def test_a_chart_that_a_page_has_yet_to_draw_is_not_saved_with_advice_to_install_an_exporter(kernel):
    kernel.run("import plotly.graph_objects as go; chart = tool_async(name='chart')(lambda: go.Figure())")
    (output,) = kernel.run("task = chart.start(); task.result(); task", answers=[], cell_id="chart").outputs
    html = output["data"]["text/html"]
    assert "had not been drawn" in html and "pip install" not in html


def test_in_colab_every_state_of_an_output_has_its_widget_and_names_the_manager(tmp_path):
    with Kernel(tmp_path) as kernel:
        kernel.run(COLAB + SETUP, answers=[])
        states = outputs_of_a_turn(kernel, lambda code, _: kernel.run(code, answers=[]))
        assert "Finished." in states[-1]["data"]["text/html"]
        for state in states:
            assert WIDGET in state["data"]
            assert state["metadata"][WIDGET] == {"colab": {"custom_widget_manager": {"url": "manager.js"}}}
        assert "no cell was added" in kernel.run("analyse()", answers=[]).printed
