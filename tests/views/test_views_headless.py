import nbformat
from nbclient import NotebookClient

CELLS = [
    """
import threading, ipywidgets
from nbtools import *
from nbtools.testing import ScriptedModel, call
from nbtools.views import live
go, saved = threading.Event(), threading.Event()

@tool_async
def count():
    "Count."
    go.wait()
    for n in progress(range(30)):
        yield Rows([{"name": f"row-{n}"}])

model = ScriptedModel(call("count"), "Started", "The count is in")
agent = AsyncAgent(model=model, tools=[count], loop="thread")
""",
    "turn = agent.send('Count')",
    "agent.board()",
    "ipywidgets.VBox([turn.view()])",
    # The saved form is lost, as is any message that comes between two cells.
    """
from unittest import mock
def lose(bundle, **options):
    saved.set() if "The count is in" in bundle["text/plain"] else None
with mock.patch.object(live, "display", lose):
    go.set()
    saved.wait()
""",
    "agent.wait()",
]


def test_under_nbclient_wait_leaves_complete_outputs():
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source) for source in CELLS])
    NotebookClient(notebook, timeout=120).execute()
    (turn,), (board,) = notebook.cells[1].outputs, notebook.cells[2].outputs
    assert set(turn.data) == {"text/html", "text/plain"}
    for form in turn.data.values():
        assert all(text in form for text in ("30 / 30", "row-0", "row-29", "The count is in"))
    assert "1 done" in board.data["text/html"]
    (widgets,) = notebook.metadata.widgets.values()
    assert "The count is in" in str(widgets)
