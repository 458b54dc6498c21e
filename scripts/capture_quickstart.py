"""Record the quick start, in real JupyterLab and in real time, as the README's animation."""

import io
import shutil
import sys
import time
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat
from PIL import Image
from run_notebooks import COURSE, LESSONS, ROOT, read

sys.path.insert(0, str(ROOT / "tests" / "browser"))
from jupyter_lab import running_lab

TARGET = ROOT / "docs" / "images" / "quickstart.gif"
VIEWPORT = {"width": 900, "height": 960}
FRAME_SECONDS = 0.2
LAST_FRAME_SECONDS = 4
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
                sys.exit("The quick start did not get there in time.")
            area = self.page.locator(".jp-NotebookPanel .jp-Notebook").bounding_box()
            self.frames.append((taken, self.page.screenshot(clip=area)))
            self.page.wait_for_timeout(max(0, taken + FRAME_SECONDS - time.monotonic()) * 1000)

    def run_for(self, seconds):
        end = time.monotonic() + seconds
        self.run_until(lambda: time.monotonic() > end)

    def save(self, path):
        pictures = [Image.open(io.BytesIO(png)).convert("RGB") for _, png in self.frames]
        # With one palette and no dithering, a frame holds only the pixels that changed.
        samples = pictures[:: len(pictures) // 4]
        sheet = Image.new("RGB", (pictures[0].width, pictures[0].height * len(samples)))
        for number, picture in enumerate(samples):
            sheet.paste(picture, (0, number * picture.height))
        palette = sheet.quantize(128, Image.Quantize.MAXCOVERAGE)
        first, *rest = (picture.quantize(palette=palette, dither=Image.Dither.NONE) for picture in pictures)
        seconds = [after - before for (before, _), (after, _) in pairwise(self.frames)] + [LAST_FRAME_SECONDS]
        first.save(path, save_all=True, append_images=rest, duration=[s * 1000 for s in seconds], loop=0)


def record(lab):
    shutil.copytree(COURSE, lab.root, dirs_exist_ok=True)
    cells = [cell.source for cell in read(LESSONS[0]).cells if cell.cell_type == "code"]
    asking = next(number for number, source in enumerate(cells) if source.startswith("%%agent"))
    content = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell()])
    with lab.open(content=content, page=lab.new_page(viewport=VIEWPORT)) as notebook:
        for source in cells[:asking]:
            notebook.run(source)
        notebook.command("notebook:select-all")
        notebook.command("notebook:delete-cell")
        notebook.page.evaluate("finishedCells.clear()")

        film = Film(notebook.page)
        question = notebook.start(cells[asking])
        film.run_until(lambda: not question.is_running and question.output.get_by_role("row").count() > 3)
        notebook.start(cells[asking + 1])
        film.run_until(question.output.get_by_text("is the safest bet").last.is_visible)
        film.run_for(1.5)
    return film


if __name__ == "__main__":
    with TemporaryDirectory() as folder, running_lab(Path(folder)) as lab:
        TARGET.parent.mkdir(exist_ok=True)
        record(lab).save(TARGET)
    print(f"{TARGET.relative_to(ROOT)}: {TARGET.stat().st_size // 1000} kB")
