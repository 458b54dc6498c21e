import time

import nbformat
from nbclient import NotebookClient

SETUP = '''
import pathlib, time, ipywidgets
from nbtools import *
from nbtools.testing import ScriptedModel, call
from nbtools.widgets.front_ends import jupyter

def tell_the_test(bundle, display=jupyter.display, **options):
    display(bundle, **options)
    if "The count is in" in bundle["text/plain"]:
        pathlib.Path("saved").touch()

jupyter.display = tell_the_test

@tool_async
def count():
    """Count."""
    while not pathlib.Path("go").exists():
        time.sleep(0.02)
    for n in progress(range(30)):
        yield Rows([{"name": f"row-{n}"}])

agent = AsyncAgent(model=ScriptedModel(call("count"), "Started", "The count is in"), tools=[count])
'''
CELLS = [
    SETUP + "agent.chat()",
    "turn = agent.send('Count')",
    "agent.board()",
    "ipywidgets.VBox([turn.view()])",
    "agent.wait()",
]


def test_under_nbclient_wait_leaves_complete_outputs_even_if_the_work_ended_between_cells(tmp_path):
    def finish_while_nobody_listens(cell, cell_index):
        if cell.source == "agent.wait()":
            (tmp_path / "go").touch()
            while not (tmp_path / "saved").exists():
                time.sleep(0.02)

    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source) for source in CELLS])
    NotebookClient(notebook, timeout=120, on_cell_execute=finish_while_nobody_listens).execute(cwd=tmp_path)
    (turn,), (board,) = notebook.cells[1].outputs, notebook.cells[2].outputs
    assert set(turn.data) == {"text/html", "text/plain"}
    for form in turn.data.values():
        assert all(text in form for text in ("30 / 30", "row-0", "row-29", "The count is in"))
    (chat,) = notebook.cells[0].outputs
    assert "2 turns" in chat.data["text/html"]
    assert "The count is in" in chat.data["text/plain"]
    assert "1 done" in board.data["text/html"]
    (widgets,) = notebook.metadata.widgets.values()
    pictures = [str(model["state"].get("_picture")) for model in widgets["state"].values()]
    assert any("The count is in" in picture for picture in pictures)
