"""The main jobs, in each front end. docs/frontends.md has the results."""

import io
import os
import shutil
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
from front_ends import CAN, vs_code
from front_ends.classic import AsColab, ClassicNotebook
from front_ends.jupyter import Lab
from front_ends.marimo_app import Marimo
from jupyter_lab import PATIENCE, Notebook, environment
from PIL import Image, ImageStat
from playwright.sync_api import expect

pytestmark = [pytest.mark.full, pytest.mark.timeout(6 * PATIENCE / 1000)]
WIDGET = "application/vnd.jupyter.widget-view+json"
#: A folder for a picture of the page after each test.
PICTURES = os.environ.get("NBTOOLS_PICTURES")

SETUP = """
from nbtools import Table
import jobs
from jobs import cities
counter, deleter, talker, analyst = jobs.counter(), jobs.deleter("a.csv"), jobs.talker(), jobs.analyst()
blocked, chatter = jobs.deleter("b.csv"), jobs.talker(show=False)
"All set"
"""


def cells(driver):
    show = "mo.output.append" if driver is Marimo else "display"
    return {
        "setup": ("" if driver is Marimo else "%load_ext nbtools") + SETUP,
        "main": driver.ask("counter", "Count the primes with limit=3000"),
        "other": "f'The answer is {6 * 7}'",
        "approval": driver.ask("deleter", "Delete it"),
        "blocking approval": "_turn = blocked.send('Delete it')",
        "table": "table = Table(cities)\ntable",
        "review": "from nbtools import Review\nreview = Review(cities.assign(big=True), 'big')\nreview",
        "answers": "f'Given: {review.answers[review.rows[:3]].tolist()}'",
        "selection": "f'Chosen: {table.selected.city.tolist()}'",
        "busy": "jobs.wait_for('busy')\nf'Still {len(table.filtered)}'",
        "batch": "jobs.square.map(range(8), concurrency=2)",
        "chat": "chatter.chat()",
        "quick": "print('Before it')\n_turn = talker.send('Hello')\nprint('After it')",
        "again": "jobs.next_number.start('again')",
        "chart": "jobs.chart.start()",
        **{
            theme.lower(): f"{show}(jobs.next_number.start('live{theme}'))\n"
            f"{show}(jobs.next_number.start('settled{theme}'))"
            for theme in ("Dark", "Light")
        },
        "shared": "jobs.next_number.start('shared')",
        "new chat": "jobs.talker(show=False).chat()",
        "analyst": driver.ask("analyst", "Look around"),
    }


#: For each front end: its driver, what that is opened with, and the environment of its Jupyter server.
FRONT_ENDS = {
    "JupyterLab": (Lab, [], None),
    "Notebook 7": (Lab, ["notebooks"], None),
    "jupyter-collaboration": (Lab, [], "collaboration"),
    "jupyter-server-documents": (Lab, [], "server-documents"),
    "VS Code": (vs_code.VSCode, [], None),
    "Notebook 6": (ClassicNotebook, ["colab"], None),
    "as Colab": (AsColab, ["colab"], None),
    "marimo edit": (Marimo, ["edit"], None),
    "marimo run": (Marimo, ["run"], None),
}


@pytest.fixture(scope="module", params=FRONT_ENDS)
def front(request, lab, tmp_path_factory):
    driver, options, server = FRONT_ENDS[request.param]
    if driver is vs_code.VSCode and not vs_code.ADDRESS:
        pytest.skip("Set NBTOOLS_VSCODE to the address of a code-server; see CONTRIBUTING.md.")
    if options == ["colab"]:
        options = [environment("colab")]
    with ExitStack() as stack:
        own = stack.enter_context(lab.with_server(tmp_path_factory.mktemp("front"), environment(server)))
        shutil.copy(Path(__file__).parent / "front_ends" / "jobs.py", own.root)
        opened = stack.enter_context(driver.open(own, cells(driver), *options))
        opened.name = request.param
        opened.run("setup")
        expect(text(opened, "All set")).to_be_visible(timeout=2 * PATIENCE)
        yield opened


@pytest.fixture(autouse=True)
def picture(front, request):
    yield
    if PICTURES:
        front.page.screenshot(path=Path(PICTURES) / f"{request.node.name}.png")


def until(condition):
    deadline = time.monotonic() + PATIENCE / 1000
    while not condition():
        assert time.monotonic() < deadline, "The condition never held."
        time.sleep(0.2)


def needs(front, ability):
    assert ability in CAN
    if ability in front.lacks:
        pytest.skip(f"{front.name} lacks: {ability}")


def text(front, words):
    return front.outputs.get_by_text(words).locator("visible=true").first


def view(front, words):
    return front.outputs.locator("nbt-view", has_text=words).first


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def go(front, *names):
    for name in names:
        (front.folder / name).touch()


def expect_saved(front, name, *words):
    """Soon the file holds those words in that cell, in a form that needs no kernel."""

    def holds():
        outputs = front.saved()[name].outputs
        html = "".join(
            output.get("text") or output.get("data", {}).get("text/html", "") for output in outputs
        )
        is_plain = not any(WIDGET in output.get("data", {}) for output in outputs)
        return is_plain and all(word in html for word in words) and html.count("<nbt-view") == 1

    if "save" not in front.lacks:
        until(holds)


def test_a_task_streams_while_the_user_works_and_its_result_wakes_the_agent(front):
    front.run("main")
    turn = view(front, "count_primes")
    bar = turn.get_by_role("progressbar", name="ranges")
    expect(bar).to_have_attribute("value", "0")
    front.run("other")
    expect(text(front, "The answer is 42")).to_be_visible()
    front.show("main")
    for part in (0, 1):
        go(front, f"primes-{part}")
        expect(bar).to_have_attribute("value", str(part + 1))
        expect(turn.get_by_role("table")).to_contain_text(f"part {part}")
    expect(turn).to_contain_text("searched 998")
    go(front, "primes-2")
    expect(turn.locator(".nbt-woken")).to_contain_text("There are 430 primes.")
    expect_saved(front, "main", "3 / 3", "part 2", "430 primes")


@pytest.mark.parametrize(("cell", "path"), [("approval", "a.csv"), ("blocking approval", "b.csv")])
def test_a_call_runs_once_it_is_approved(front, cell, path):
    front.run(cell)
    turn = view(front, path)
    if isinstance(front, ClassicNotebook):
        answer = front.outputs.locator("input.raw_input")
        answer.fill("y")
        assert not (front.folder / f"{path}.deleted").exists()
        answer.press("Enter")
    else:
        expect(button(turn, "Approve")).to_be_visible()
        assert not (front.folder / f"{path}.deleted").exists()
        button(turn, "Approve").click()
    expect(turn).to_contain_text(f"Dealt with {path}.")
    assert (front.folder / f"{path}.deleted").exists()


def test_a_table_is_filtered_by_typing_and_python_gets_the_selection(front):
    front.run("table")
    table = view(front, "people")
    box = table.get_by_label("Filter city")
    box.press_sequentially("Rey")
    expect(table.locator("tbody tr")).to_have_count(1)
    box.press_sequentially("kjavik", delay=120)
    expect(box).to_have_value("Reykjavik")
    table.get_by_label("Select row").check()
    expect(table).to_contain_text("1 selected")
    front.run("selection")
    expect(text(front, "Chosen: ['Reykjavik']")).to_be_visible()
    expect_saved(front, "table", "people")


def test_a_click_passes_a_busy_cell_or_says_that_it_waits(front):
    front.run("table")
    table = view(front, "people")
    expect(table).to_contain_text("Town 0")
    front.run("busy")
    until((front.folder / "busy.waits").exists)
    front.show("table")
    table.get_by_label("Filter city").fill("Town 199")
    if "pass cells" in front.lacks:
        expect(table).to_contain_text("Your click waits for the cell that is running.")
    else:
        expect(table.locator("tbody tr")).to_have_count(1)
    go(front, "busy")
    expect(table.locator("tbody tr")).to_have_count(1)
    expect(table).not_to_contain_text("Your click waits")
    expect(text(front, "Still 201")).to_be_attached()


def test_a_batch_counts_its_items_and_is_cancelled(front):
    front.run("batch")
    batch = view(front, "square")
    expect(batch).to_contain_text("4 done · 2 running · 2 queued")
    button(batch, "Cancel").click()
    expect(batch.locator(".nbt-state").first).to_contain_text("cancelled")
    go(front, "squares")
    expect_saved(front, "batch", "4 done", "cancelled")


def test_the_chat_answers_and_attaches_a_variable(front):
    front.run("chat")
    chat = view(front, "Conversation")
    for prompt, reply in (("Hello there", "A quick reply."), ("What is in @cities?", "I see the towns.")):
        chat.get_by_label("Message").fill(prompt)
        button(chat, "Send").click()
        expect(chat).to_contain_text(reply)
    expect_saved(front, "chat", "Hello there", "I see the towns.")


def test_a_quick_turn_keeps_its_output_and_the_cells_prints(front):
    needs(front, "magics")
    for _ in range(2):
        front.run("quick")
        expect(text(front, "After it")).to_be_visible()
        expect(text(front, "Before it")).to_be_visible()
        expect(
            front.outputs.locator("nbt-view", has_text="A quick reply.", has_not_text="Conversation")
        ).to_be_visible()
        expect_saved(front, "quick", "Before it", "A quick reply.", "After it")


def test_a_cell_that_is_run_again_shows_and_saves_its_last_run_and_harms_no_other_view(front):
    front.run("again")
    expect(view(front, "again")).to_contain_text("running")
    front.run("table")
    for number in (1, 2, 3):
        front.show("again")
        until((front.folder / f"again-{number}.waits").exists)
        go(front, f"again-{number}")
        expect(text(front, f"again number {number}")).to_be_visible()
        expect_saved(front, "again", f"again number {number}")
        if number < 3:
            front.run("again")
    front.show("table")
    button(view(front, "people"), "Next page").click()
    expect(view(front, "people")).to_contain_text("Town 15")


def test_a_plotly_chart_is_drawn_and_its_picture_saved(front):
    front.run("chart")
    expect(view(front, "chart").locator(".js-plotly-plot")).to_contain_text("Three bars")
    expect_saved(front, "chart", "data:image/png")


@pytest.mark.parametrize("theme", ["Dark", "Light"])
def test_live_and_settled_views_take_the_theme(front, theme):
    needs(front, "dark")
    front.theme(theme)
    go(front, f"settled{theme}-1")
    front.run(theme.lower())
    expect(view(front, f"settled{theme}")).to_contain_text("number 1")
    for shown in (view(front, f"live{theme}"), view(front, f"settled{theme}")):
        expect(shown.locator(".nbt-head")).to_be_visible()
        grey = Image.open(io.BytesIO(shown.screenshot())).convert("L")
        paper, (darkest, lightest) = ImageStat.Stat(grey).median[0], grey.getextrema()
        assert (paper < 60 and lightest > 170) if theme == "Dark" else (paper > 200 and darkest < 90)


def test_after_a_reload_the_results_are_there_and_new_views_work(front):
    needs(front, "reload")
    front.run("table")
    expect(view(front, "people").get_by_label("Filter city")).to_be_visible()
    expect_saved(front, "table", "people")
    front.reload()
    front.show("table")
    expect(view(front, "people")).to_contain_text("Town 0")
    front.run("new chat")
    view(front, "0 turns").get_by_label("Message").fill("Still there?")
    button(view(front, "0 turns"), "Send").click()
    expect(view(front, "Still there?")).to_contain_text("A quick reply.")


def test_the_model_is_told_the_truth_about_reading_and_adding_cells(front):
    front.run("analyst")
    expect(text(front, "The analyst has finished.")).to_be_visible()
    told = (front.folder / "told.txt").read_text()
    assert "201 rows" in told
    assert ("The notebook has" in told) == ("read cells" not in front.lacks)
    assert ("no cell was added" in told) == ("add cells" in front.lacks)
    if "add cells" not in front.lacks:
        until(lambda: [cell.source for cell in front.saved().values()].count("added = 1") == 1)


def test_a_review_takes_the_keys(front):
    front.run("review")
    review = view(front, "Review of big")
    review.get_by_label("The right label").click()
    for key in ("2", "Enter", "Enter", "ArrowLeft", "2"):
        front.page.keyboard.press(key)
    expect(review).to_contain_text("right: 1 of 3")
    front.run("answers")
    expect(text(front, "Given: [False, True, False]")).to_be_visible()


# Last, since jupyter-server-documents cuts the first tab off from the kernel once a second one connects.
def test_two_tabs_on_one_shared_notebook_save_each_view_once_and_work_in_progress_too(front):
    if front.name not in ("jupyter-collaboration", "jupyter-server-documents"):
        pytest.skip("Its tabs share no document.")
    second = Notebook(front.page.context.new_page(), front.notebook.path)
    second.page.goto(front.page.url.replace("/workspaces/", "/workspaces/second-"))
    second.show()
    front.run("shared")
    expect_saved(front, "shared", "shared", "unfinished", "As of")
    go(front, "shared-1")
    expect_saved(front, "shared", "shared number 1")
    front.page.wait_for_timeout(3000)  # The other tab's patience, and the server's delay in saving.
    expect_saved(front, "shared", "shared number 1")
    second.page.close()
