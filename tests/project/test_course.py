"""The course as it is stored, and as it runs after Binder's install steps."""

import json
import os
import re
import shutil
import subprocess

import pytest
from environments import ROOT, new_environment, run, uv
from kernels import Kernel
from run_notebooks import LESSONS, copy_course, execute, flaws, read, solution

from nbtools.prompts.wording import SYSTEM_PROMPT

REPO2DOCKER = "jupyter-repo2docker==2026.4.0"
BASE_PACKAGES = ["ipywidgets", "jupyter-offlinenotebook", "jupyter-resource-usage", "jupyterlab", "notebook"]

each_lesson = pytest.mark.parametrize("lesson", LESSONS, ids=lambda lesson: lesson.stem)

#: What each lesson's outputs show, in order, if it went as its prose says.
SHOWS = {
    "01": [
        r"background\(.*: done",
        "16 rows . 5 columns",
        r"JFK +54\.5",
        r"Alaska Airlines Inc\. +709",
        r"rank_airlines\(\): done",
        "Alaska Airlines Inc. is the safest",
        r"origin='JFK'\): done",
    ],
    "02": [
        "Gentoo: shuffling 119 birds",
        "for: Adelie, Chinstrap, Gentoo",
        "344 rows.*11 in sex.*Header: .*species.*Separator: ','",
    ],
    "03": [r"'LGA'\)` returned"] * 2 + ["3 tasks in the background", "has finished", "with 3 Axes"],
    "04": [
        r"by='hour'\): done",
        r"plot\(.*: done",
        r"by='visib'\): done",
        r"plot\(.*: done",
        "325,819 rows",
        r"table='picked', by='origin'\): done",
        "325,819 rows pass",
    ],
    "05": [
        r"went from 4\d\.\d to 1\d\.",
        "The run diverges",
        r"cancel_task\(",
        "is cancelled",
        "9 / 9",
        r"'momentum': 0.9, 'steps': 100\} The error went from 45.2 to 17.6",
        r"6\d / 6\d, \d+ done, \d+ pruned",
        r"Lowest rmse 1\d\.",
        "At trial 40 the user set learning_rate 0.1 to 0.8",
        "At trial 50 the agent set momentum 0 to 0.4",
        r"steer_search\(.*: done",
    ],
    # Its first two tasks run at once, and end in either order.
    "06": [r"(?s)(?=.*No flight went to CDG).*13,173 flights", "ran out of time", "is cancelled"]
    + ["denied"] * 2,
    "07": [r"seed=1\): done", r"seed=2\): done", "Both searches took"] * 3,
    "08": [r"race_airlines\(destination='LAX'\): done", "wins most often"] * 2 + ["The test passed"],
    "09": [r"read_file\(.*: done", "Follow-up on assistant", "124 Adelie and Chinstrap"],
    "10": [
        r"run_python\(.*: done",
        r"add_cell\(.*: done",
        "342 of 344",
        r"Cell 11 \(code, .*id heavy\)",
        r"edit_cell\(.*: done",
        r"run_cells\(.*: done.*\n  61 of 344",
        "The cells are put back",
        "heavy has 61 rows",
    ],
    "11": [
        "20 done",
        "50 done",
        "asked about 30",
        "No row has been checked yet",
        r"zone +50 +0.74 +0.60\d* +0.84",
        r"always_eastern +50 +0.58",
        r"on 12, .* on 4. That could be chance \(p = 0.077\)",
    ],
    "12": [
        r"'LAX'\): done",
        "16026 flights",
        "find the latest arriving destination has been started",
        "Chicago has been started",
        r"\[\('count_flights', \{'destination': 'LAX'\}\)\]",
        r"'CHI'\): done",
        "0 flights",
    ],
}
#: Where a lesson differs when it is run with no page, and so with no cells to change.
HEADLESS_SHOWS = SHOWS | {
    "10": [
        r"run_python\(.*: done",
        r"add_cell\(.*: failed",
        "342 of 344",
        r"edit_cell\(.*: failed",
        "no access to the notebook's cells",
        "heavy has 342 rows",
    ]
}
#: The same for the solution to its exercise.
SOLUTION_SHOWS = {
    "01": [r"background\(.*: done", "12 rows", r"worst_months\(\): done"],
    "02": ["Biscoe: 168", "'Biscoe'"],
    "03": ["You waited"],
    "04": [r"keep_rainy\(table='joined'\): done", r"by='origin'\): done"],
    "05": [r"inspect_task\(", r"cancel_task\(", r"Your guess is \w+, at \d"],
    "06": ["Saved airports.csv", "denied"],
    "07": [r"cancelled [\d,]+ miles"],
    "08": ["The test passed"],
    "09": ["6,300 grams"],
    # With no page. tests/browser/test_course_in_lab.py has what a student sees.
    "10": [r"edit_cell\(.*: failed", "no access to the notebook's cells"],
    "11": ["It took 10 calls", r"zone +60 ", "Mountain"],
    "12": ["No airport has the code CHI"],
}


def assert_shows(cells, patterns):
    outputs = [output for cell in cells for output in cell.get("outputs", [])]
    # A kernel may send one printed line in two pieces.
    text = "".join(output.get("text") or output.data["text/plain"] + "\n" for output in outputs)
    assert "Replay:" not in text
    assert "made no call" not in text
    for pattern in patterns:
        found = re.search(pattern, text)
        assert found, f"{pattern!r} is not in:\n{text}"
        text = text[found.end() :]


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
    code = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "code")
    assert len(re.findall('(?m)^MODEL = "', code)) == 1
    assert lesson.name in (lesson.parent / "README.md").read_text()


def test_the_recording_of_a_language_model_fits_its_lesson():
    notebook = read(LESSONS[11])
    execute(notebook)
    assert_shows(notebook.cells, SHOWS["12"])
    assert SYSTEM_PROMPT in " ".join(cell.source for cell in notebook.cells).replace("\n> ", " ")


def test_the_labelling_lesson_goes_on_after_a_restart(tmp_path):
    copy_course(tmp_path)
    code = [cell.source for cell in read(LESSONS[10]).cells if cell.cell_type == "code"]
    setup, first, second, by_hand, by_data_set, _ = code
    with Kernel(tmp_path) as kernel:
        kernel.run(setup)
        kernel.run(first)
    with Kernel(tmp_path) as kernel:
        kernel.run(setup)
        assert "50 rows, of which the model was asked about 30" in kernel.run(second).printed
        kernel.run(by_hand)
        kernel.run(by_data_set)
        assert kernel.value("by_data_set.answers.to_dict() == true_zone.head(50).to_dict()")
        assert kernel.value("[len(review.rows), len(review.answers)]") == [10, 0]
        assert kernel.value("all(isinstance(item.value, Label) for item in batch)")


@pytest.fixture(scope="module")
def binder(tmp_path_factory):
    """The kernel of an environment built by the commands in repo2docker's Dockerfile for this repository."""
    folder = tmp_path_factory.mktemp("binder")
    for name in filter(None, run("git", "ls-files", "-z", cwd=ROOT).split("\0")):
        (folder / "home" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / "home" / name)
    builder = new_environment(folder / "builder")
    uv("pip", "install", "--python", builder, REPO2DOCKER)
    command = [builder.with_name("repo2docker"), "--no-build", "--user-id=1000", "--user-name=jovyan", "."]
    dockerfile = subprocess.run(
        command, cwd=folder / "home", capture_output=True, text=True, check=True
    ).stdout
    # In the names of the files that it copies, "-2e" stands for a dot and "-2d" for a hyphen.
    names = dockerfile.replace("-2e", ".").replace("-2d", "-")
    lock = re.search(r"(environment\.py-([\d.]+)-\S+\.lock)", names)
    python = new_environment(folder / "env", "--seed", python=lock[2])

    # The image's own environment comes from conda-forge. Here, PyPI gives the same versions.
    packages = re.findall(r"/([\w.-]+)-(\d[^-/]*)-py", next(folder.glob(f"builder/**/{lock[1]}")).read_text())
    (folder / "base.txt").write_text("".join(f"{name}=={version}\n" for name, version in packages))
    hub = f"jupyterhub=={dict(packages)['jupyterhub-base']}"
    uv("pip", "install", "--python", python, "--constraints", folder / "base.txt", hub, *BASE_PACKAGES)

    variables = {
        "PATH": f"{python.parent}{os.pathsep}{os.environ['PATH']}",
        "NB_PYTHON_PREFIX": str(folder / "env"),
        "KERNEL_PYTHON_PREFIX": str(folder / "env"),
        "IPYTHONDIR": str(folder / "ipython"),
        "JUPYTER_CONFIG_DIR": str(folder / "config"),
        "JUPYTER_DATA_DIR": str(folder / "data"),
    }
    # Every step that reads the repository must come after it is copied in.
    steps = re.findall(r"^RUN (.*)", dockerfile.partition(" src/ ${REPO_DIR}/")[2], re.M)
    assert any("binder/requirements.txt" in step for step in steps)
    for step in [*steps, "pip check", "jupyterhub-singleuser --version"]:
        run("bash", "-c", step, cwd=folder / "home", **variables)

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
    assert_shows(notebook.cells[:length], HEADLESS_SHOWS[lesson.name[:2]])
    assert_shows(notebook.cells[length:], SOLUTION_SHOWS[lesson.name[:2]])
