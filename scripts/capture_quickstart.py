"""Record scenes from three lessons, in real JupyterLab and in real time, as the README's animation."""

import io
import shutil
import sys
import time
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image
from run_notebooks import COURSE, LESSONS, ROOT, read

sys.path.insert(0, str(ROOT / "tests" / "browser"))
from jupyter_lab import running_lab

TARGET = ROOT / "docs" / "images" / "quickstart.gif"
VIEWPORT = {"width": 900, "height": 960}
FRAME_SECONDS = 0.2
LAST_FRAME_SECONDS = 2
PATIENCE_SECONDS = 120


class Film:
    """Pictures of the notebook, each with the time at which it was taken."""

    def __init__(self, page):
        self.page = page
        self.frames = []

    def run_until(self, condition):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not condition():
            taken = time.monotonic()
            if taken > deadline:
                sys.exit("A scene did not get there in time.")
            area = self.page.locator(".jp-NotebookPanel .jp-Notebook").bounding_box()
            self.frames.append((taken, self.page.screenshot(clip=area)))
            self.page.wait_for_timeout(max(0, taken + FRAME_SECONDS - time.monotonic()) * 1000)

    def run_for(self, seconds):
        end = time.monotonic() + seconds
        self.run_until(lambda: time.monotonic() > end)

    def save(self, path):
        pictures = [Image.open(io.BytesIO(png)).convert("RGB") for _, png in self.frames]
        # With one palette and no dithering, a frame holds only the pixels that changed.
        samples = pictures[:: len(pictures) // 8]
        sheet = Image.new("RGB", (pictures[0].width, pictures[0].height * len(samples)))
        for number, picture in enumerate(samples):
            sheet.paste(picture, (0, number * picture.height))
        palette = sheet.quantize(255, Image.Quantize.MEDIANCUT)
        first, *rest = (picture.quantize(palette=palette, dither=Image.Dither.NONE) for picture in pictures)
        # The time between two scenes is left out.
        seconds = [min(after - before, 1) for (before, _), (after, _) in pairwise(self.frames)]
        seconds.append(LAST_FRAME_SECONDS)
        first.save(path, save_all=True, append_images=rest, duration=[s * 1000 for s in seconds], loop=0)


def code(number):
    return [cell.source for cell in read(LESSONS[number - 1]).cells if cell.cell_type == "code"]


def prepare(notebook, cells):
    """Run them out of sight."""
    for source in cells:
        notebook.run(source)
    notebook.clear()


def background_cell(film, notebook):
    setup, resampling, slow_work, own_work, *_ = code(1)
    prepare(notebook, [setup, resampling])
    card = notebook.start(slow_work).output
    film.run_until(lambda: card.get_by_role("row").count() > 3)
    notebook.start(own_work)
    film.run_until(card.get_by_text("16 / 16").is_visible)


def agent_task(film, notebook):
    *_, tool, asking, own_work, _, _ = code(1)
    prepare(notebook, [tool])
    question = notebook.start(asking)
    film.run_until(lambda: not question.is_running and question.output.get_by_role("row").count() > 3)
    notebook.start(own_work)
    film.run_until(question.output.get_by_text("is the safest bet").last.is_visible)


def table_as_input(film, notebook):
    setup, tools, _, chain, joining, showing, asking, _ = code(4)
    prepare(notebook, [setup, tools, chain, joining])
    histogram = notebook.run(showing).output.locator("th:has([aria-label='Filter visib']) svg[data-edges]")
    histogram.hover()
    film.run_for(1)
    box, mouse = histogram.bounding_box(), notebook.page.mouse
    mouse.move(box["x"] + 1, box["y"] + 10)
    mouse.down()
    for share in (0.08, 0.16, 0.25):
        mouse.move(box["x"] + share * box["width"], box["y"] + 10)
        film.run_for(FRAME_SECONDS)
    mouse.up()
    film.run_for(1.5)
    answer = notebook.start(asking)
    film.run_until(lambda: not answer.is_running)


def sweep(film, notebook):
    setup, tool, _, _, sweeping, *_ = code(5)
    grid, mapping = sweeping.split("\nruns = ")
    prepare(notebook, [setup, tool, grid])
    card = notebook.start(f"runs = {mapping}").output
    film.run_until(card.get_by_text("9 done").is_visible)
    card.get_by_role("button", name="rmse").first.click()


def record(lab):
    shutil.copytree(COURSE, lab.root, dirs_exist_ok=True)
    with lab.open(page=lab.new_page(viewport=VIEWPORT)) as notebook:
        film = Film(notebook.page)
        for scene in (background_cell, agent_task, table_as_input, sweep):
            scene(film, notebook)
            film.run_for(2.5)
    return film


if __name__ == "__main__":
    with TemporaryDirectory() as folder, running_lab(Path(folder)) as lab:
        TARGET.parent.mkdir(exist_ok=True)
        record(lab).save(TARGET)
    print(f"{TARGET.relative_to(ROOT)}: {TARGET.stat().st_size // 1000} kB")
