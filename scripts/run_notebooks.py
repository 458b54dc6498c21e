"""Run the course's notebooks, and store them with their settled outputs.

python scripts/run_notebooks.py          all of them
python scripts/run_notebooks.py 01 05    those whose names begin so
"""

import re
import shutil
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat
from nbclient import NotebookClient

ROOT = Path(__file__).resolve().parent.parent
COURSE = ROOT / "notebooks"
LESSONS = sorted(COURSE.glob("[0-9]*.ipynb"))
MAX_BYTES = 1_000_000
WIDGET = "application/vnd.jupyter.widget-view+json"
METADATA = {
    "kernelspec": {"display_name": "Python 3 (ipykernel)", "language": "python", "name": "python3"},
    "language_info": {"name": "python", "pygments_lexer": "ipython3"},
}


def read(lesson: Path) -> nbformat.NotebookNode:
    return nbformat.read(lesson, as_version=4)


def solution(notebook: nbformat.NotebookNode) -> list[nbformat.NotebookNode]:
    """The code in a lesson's folded solution, as cells."""
    folded = "".join(cell.source for cell in notebook.cells if "<summary>Solution</summary>" in cell.source)
    return [nbformat.v4.new_code_cell(code) for code in re.findall(r"```python\n(.*?)\n```", folded, re.S)]


def needs_page(notebook: nbformat.NotebookNode) -> bool:
    """Whether its agent can read and change its cells, which only a browser has."""
    return any("tools=notebook_tools" in cell.source for cell in notebook.cells if cell.cell_type == "code")


def copy_course(folder: Path | str, course: Path = COURSE) -> None:
    """Without the labels and answers of whoever did the lessons there."""
    shutil.copytree(
        course, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("labels", "answers.jsonl")
    )


def execute(
    notebook: nbformat.NotebookNode, kernel: str = "python3", course: Path = COURSE, timeout: int = 150
) -> None:
    """Run a lesson in a copy of the course, so that the files it writes stay out of the repository."""
    with TemporaryDirectory() as folder:
        copy_course(folder, course)
        client = NotebookClient(notebook, kernel_name=kernel, timeout=timeout, store_widget_state=False)
        client.extra_arguments = ["--log-level=ERROR"]
        client.execute(cwd=folder)
    tidy(notebook)


def execute_in_lab(notebook: nbformat.NotebookNode) -> None:
    """The same in JupyterLab, with every request approved."""
    # `make record` and the oldest environment have no Playwright.
    from run_in_lab import run_lesson

    with TemporaryDirectory() as folder:
        copy_course(Path(folder, "notebooks"))
        notebook.cells = run_lesson(notebook, Path(folder)).cells
    tidy(notebook)


def tidy(notebook: nbformat.NotebookNode) -> None:
    """Remove what only holds for the kernel that ran it."""
    notebook.metadata = nbformat.from_dict(METADATA)
    for cell in notebook.cells:
        cell.metadata.pop("execution", None)
        for output in cell.get("outputs", []):
            # A panel is saved as HTML too. Beside a reference to a widget that is gone, it would be hidden.
            if "text/html" in output.get("data", {}):
                output.data.pop(WIDGET, None)


def flaws(notebook: nbformat.NotebookNode) -> list[str]:
    """What makes a notebook unfit to be stored."""
    text = nbformat.writes(notebook)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    outputs = [output for cell in code for output in cell.outputs]
    paths = ("site-packages/", "/tmp/", "/home/", "/Users/", "/var/folders/", "/root/", f"{ROOT}/")
    found = {
        "a cell has not been run": any(cell.execution_count is None for cell in code),
        "a view has not settled; end with --wait or agent.wait()": WIDGET in text,
        "a cell raised or warned": any(
            o.output_type == "error" or o.get("name") == "stderr" for o in outputs
        ),
        "it holds a path of this machine": any(path in text for path in paths),
        "it is larger than 1 MB": len(text.encode()) > MAX_BYTES,
    }
    return [flaw for flaw, present in found.items() if present]


def main(prefixes: list[str]) -> int:
    chosen = [lesson for lesson in LESSONS if lesson.name.startswith(tuple(prefixes) or "")]
    if not chosen:
        sys.exit(f"No notebook's name begins with {' or '.join(prefixes)}.")
    failed = False
    for lesson in chosen:
        started = time.monotonic()
        notebook = read(lesson)
        (execute_in_lab if needs_page(notebook) else execute)(notebook)
        nbformat.write(notebook, lesson)
        found = flaws(notebook)
        failed |= bool(found)
        print(f"{lesson.name}: {time.monotonic() - started:.0f} s, {lesson.stat().st_size // 1000} kB")
        print(*(f"  Do not commit it: {flaw}.\n" for flaw in found), sep="", end="")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
