"""The course as it is stored, and as it runs after Binder's install steps."""

import json
import os
import re

import nbformat
import pytest
from environments import ROOT, new_environment, run
from run_notebooks import LESSONS, execute, flaws, read

each_lesson = pytest.mark.parametrize("lesson", LESSONS, ids=lambda lesson: lesson.stem)

#: What each lesson's outputs show, in order, if it went as its prose says.
SHOWS = {
    "01": [r"rank_airlines\(\): done", "Alaska Airlines Inc. is the safest", r"origin='JFK'\): done"],
    "02": [
        "Gentoo: shuffling 119 birds",
        "for: Adelie, Chinstrap, Gentoo",
        "344 rows.*11 in sex.*Header: .*species.*Separator: ','",
    ],
    "03": [r"'LGA'\)` returned"] * 2 + ["3 tasks in the background", "has finished", "with 3 Axes"],
    "04": [r"by='hour'\): done", r"plot\(.*: done", r"by='visib'\): done", r"plot\(.*: done", "325,819 rows"],
    "05": [r"went from 4\d\.\d to 1\d\.", "The run diverges", r"cancel_task\(", "'cancelled'"],
    # Its first two tasks run at once, and end in either order.
    "06": [r"(?s)(?=.*No flight went to CDG).*13,173 flights", "ran out of time", "is cancelled"]
    + ["denied"] * 2,
    "07": [r"seed=1\): done", r"seed=2\): done", "Both searches took"] * 3,
    "08": [r"race_airlines\(destination='LAX'\): done", "wins most often"] * 2 + ["The test passed"],
    "09": [r"read_file\(.*: done", "Follow-up on assistant", "124 Adelie and Chinstrap"],
}
#: The same for the solution to its exercise.
SOLUTION_SHOWS = {
    "01": [r"worst_months\(\): done"],
    "02": ["Biscoe: 168", "'Biscoe'"],
    "03": ["You waited"],
    "04": [r"keep_rainy\(table='joined'\): done", r"by='origin'\): done"],
    "05": [r"inspect_task\(", r"cancel_task\("],
    "06": ["Saved airports.csv", "denied"],
    "07": [r"cancelled [\d,]+ miles"],
    "08": ["The test passed"],
    "09": ["6,300 grams"],
}


def assert_shows(cells, patterns):
    outputs = [output for cell in cells for output in cell.get("outputs", [])]
    text = "\n".join(output.get("text") or output.data["text/plain"] for output in outputs)
    for pattern in patterns:
        found = re.search(pattern, text)
        assert found, f"{pattern!r} is not in:\n{text}"
        text = text[found.end() :]


def solution(notebook):
    (folded,) = (cell.source for cell in notebook.cells if "<summary>Solution</summary>" in cell.source)
    return [nbformat.v4.new_code_cell(code) for code in re.findall(r"```python\n(.*?)\n```", folded, re.S)]


@each_lesson
def test_a_lesson_is_stored_with_its_settled_outputs(lesson):
    notebook = read(lesson)
    assert flaws(notebook) == []
    assert_shows(notebook.cells, SHOWS[lesson.name[:2]])


@each_lesson
def test_a_lesson_has_a_goal_a_solution_and_one_line_that_picks_the_model(lesson):
    notebook = read(lesson)
    assert "**Goal:**" in notebook.cells[0].source
    assert solution(notebook)
    assert (
        sum(cell.source.count('MODEL = "demo"') for cell in notebook.cells if cell.cell_type == "code") == 1
    )
    assert lesson.name in (lesson.parent / "README.md").read_text()


@pytest.fixture(scope="module")
def binder(tmp_path_factory):
    """The kernel of an environment built by the steps that repo2docker takes for binder/."""
    folder = tmp_path_factory.mktemp("binder")
    version = (ROOT / "binder" / "runtime.txt").read_text().strip().removeprefix("python-")
    python = new_environment(folder / "env", "--seed", python=version)
    variables = {
        "PATH": f"{python.parent}{os.pathsep}{os.environ['PATH']}",
        "IPYTHONDIR": str(folder / "ipython"),
        "JUPYTER_CONFIG_DIR": str(folder / "config"),
        "JUPYTER_DATA_DIR": str(folder / "data"),
    }
    run("pip", "install", "--no-compile", "-r", "binder/requirements.txt", cwd=ROOT, **variables)
    run("binder/postBuild", cwd=ROOT, **variables)

    argv = [str(python), "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    spec = folder / "kernels" / "binder" / "kernel.json"
    spec.parent.mkdir(parents=True)
    spec.write_text(json.dumps({"argv": argv, "display_name": "Binder", "env": variables}))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JUPYTER_PATH", str(folder))
        yield "binder"


@pytest.mark.installs
@pytest.mark.timeout(900)
@each_lesson
def test_a_lesson_and_its_solution_run_on_binder(lesson, binder):
    notebook = read(lesson)
    length = len(notebook.cells)
    notebook.cells += solution(notebook)

    execute(notebook, binder)

    assert flaws(notebook) == []
    assert_shows(notebook.cells[:length], SHOWS[lesson.name[:2]])
    assert_shows(notebook.cells[length:], SOLUTION_SHOWS[lesson.name[:2]])
