"""Lessons as a student meets them."""

import os
import shutil
import subprocess
import sys

import pytest
from jupyter_lab import Cell, Notebook
from playwright.sync_api import expect
from run_in_lab import opened, run_all
from run_notebooks import COURSE, LESSONS, ROOT, copy_course, read, solution
from test_search_in_lab import drag


def test_binders_workspace_opens_the_quick_start_and_run_all_takes_it_to_its_end(lab):
    course = shutil.copytree(COURSE, lab.root / "notebooks")
    subprocess.run(
        [
            sys.executable,
            "-m",
            "jupyterlab.labapp",
            "workspaces",
            "import",
            ROOT / "binder" / "workspace.json",
        ],
        env={**os.environ, "JUPYTER_CONFIG_DIR": str(lab.root.parent / "config")},
        check=True,
    )
    with lab.new_page(viewport={"width": 1100, "height": 4000}) as page:
        page.goto(f"{lab.url}lab?token={lab.token}")
        expect(page.get_by_role("heading", name="1. Quick start")).to_be_visible()
        page.wait_for_function(
            "jupyterapp.shell.currentWidget.sessionContext.session?.kernel?.status === 'idle'", polling=50
        )
        notebook = Notebook(page, course / LESSONS[0].name)
        notebook.command("notebook:clear-all-cell-outputs")
        notebook.command("notebook:run-all-cells")

        outputs = page.locator(".jp-OutputArea")
        expect(outputs.filter(has_text="Rank the airlines'")).to_contain_text("16 rows")
        # Of the cells after the background one, only the one that needs its result has waited.
        expect(outputs.filter(has_text="variables=")).to_contain_text("Delta Air Lines")
        expect(outputs.filter(has_text="is the safest bet")).to_have_count(2)
        assert notebook.value("[len(task.table) for task in agent.tasks.values()]") == [16, 10]
        page.evaluate("jupyterapp.serviceManager.sessions.shutdownAll()")


def sources(notebook):
    return [(cell.id, cell.source) for cell in notebook.cells]


def text_of(notebook, cell_id):
    (cell,) = (cell for cell in notebook.cells if cell.id == cell_id)
    return "".join(output.get("text") or output.data["text/plain"] for output in cell.outputs)


def test_run_all_fixes_the_cell_and_undoes_it_each_time_and_the_solution_fixes_it_for_good(lab):
    copy_course(lab.root)
    lesson = read(LESSONS[9])
    with opened(lab, lesson) as notebook:
        notebook.command("notebook:clear-all-cell-outputs")
        first = run_all(notebook)
        assert sources(first) == sources(lesson)
        assert text_of(first, "heavy").startswith("342 of 344")

        notebook.add(solution(lesson)[0].source)
        second = run_all(notebook)
        assert [cell.id for cell in second.cells[:-1]] == [cell.id for cell in lesson.cells]
        assert text_of(second, "heavy").startswith("61 of 342")

    for run in (first, second):
        assert "add_cell(" in text_of(run, "add") and "failed" not in text_of(run, "add")
        assert "61 of 344" in text_of(run, "fix")
        assert text_of(run, "undo") == text_of(lesson, "undo")


@pytest.mark.full
def test_a_students_answers_in_the_labelling_lesson_outlast_a_restart_and_run_all(lab):
    copy_course(lab.root)
    lesson = read(LESSONS[10])
    with opened(lab, lesson) as notebook:
        run_all(notebook)
        review = Cell(notebook, [cell.id for cell in lesson.cells].index("review"))
        review.output.locator("[data-place]:visible dl").click()
        for key in ("Enter", "1", "Enter"):
            notebook.page.keyboard.press(key)
        expect(review.output).to_contain_text("right: 2 of 3")

        notebook.restart()
        again = run_all(notebook)
        assert "right: 2 of 3" in text_of(again, "review")
        assert text_of(again, "baseline") == text_of(lesson, "baseline")


@pytest.mark.full
def test_the_search_of_the_training_lesson_is_steered_by_code_by_the_agent_and_by_a_drag(lab):
    copy_course(lab.root)
    lesson = read(LESSONS[4])
    with opened(lab, lesson) as notebook:
        run_all(notebook)
        rates, momenta = notebook.value("search.table[['learning_rate', 'momentum']].T.values.tolist()")
        assert len(rates) == 60 and all(0.1 <= rate <= 0.8 for rate in rates[40:])
        assert max(momenta[50:]) <= 0.4

        card = Cell(notebook, ["train.search(" in cell.source for cell in lesson.cells].index(True))
        drag(card, "learning_rate", 0.25, 0.5)
        card.button("Search here, 20 more trials").click()
        expect(card.output).to_contain_text("80 / 80")
        assert notebook.value("float(search.table.learning_rate[60:].max())") < 0.02
        newest = card.output.get_by_role("list", name="Changes of course").get_by_role("listitem").first
        expect(newest).to_have_text("At trial 60 the user asked for 20 more.")
