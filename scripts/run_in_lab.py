"""Run a lesson in real JupyterLab, as a student would. A lesson that changes its own cells needs the page."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import nbformat

sys.path.append(str(Path(__file__).resolve().parent.parent / "tests" / "browser"))
from jupyter_lab import PANEL, PATIENCE, Lab, Notebook, running_lab

#: JupyterLab draws only the cells that are in sight.
VIEWPORT = {"width": 1100, "height": 6000}


def run_lesson(lesson: nbformat.NotebookNode, folder: Path) -> nbformat.NotebookNode:
    """With a server of its own in `folder`, whose `notebooks` has the course's files."""
    with running_lab(folder) as lab, opened(lab, lesson) as notebook:
        return run_all(notebook)


@contextmanager
def opened(lab: Lab, lesson: nbformat.NotebookNode) -> Iterator[Notebook]:
    """The course's files must be in `lab.root`."""
    with lab.new_page(viewport=VIEWPORT) as page, lab.open(content=lesson, page=page) as notebook:
        yield notebook


def run_all(notebook: Notebook) -> nbformat.NotebookNode:
    """Choose Run All, press Approve whenever it is offered, and save once every view has settled."""
    page = notebook.page
    page.evaluate(
        """() => {
            window.hasRun = false;
            jupyterapp.commands.execute("notebook:run-all-cells").finally(() => (hasRun = true));
        }"""
    )
    next_step = """() => hasRun || [...document.querySelectorAll(".nbt button:enabled")].find(
        button => button.textContent === "Approve"
    )"""
    # This one wait may span a whole lesson.
    while approve := page.wait_for_function(next_step, polling=50, timeout=2 * PATIENCE).as_element():
        approve.click()
        approve.wait_for_element_state("hidden")
    page.wait_for_function(
        f"""() => {PANEL}.model.toJSON().cells.flatMap(cell => cell.outputs ?? []).every(
            ({{ data }}) => !data?.["application/vnd.jupyter.widget-view+json"] || data["text/html"]
        )""",
        polling=50,
    )
    return notebook.save()
