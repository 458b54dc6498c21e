"""The quick start as a visitor to Binder meets it."""

import os
import shutil
import subprocess
import sys

from jupyter_lab import Notebook
from playwright.sync_api import expect
from run_notebooks import COURSE, LESSONS, ROOT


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

        expect(page.locator(".jp-OutputArea").filter(has_text="is the safest bet")).to_have_count(2)
        assert notebook.value("[len(task.table) for task in agent.tasks.values()]") == [16, 10]
        page.evaluate("jupyterapp.serviceManager.sessions.shutdownAll()")
