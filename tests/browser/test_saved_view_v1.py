"""A view as version 1 of the saved form left it. The fixture is never made again."""

from pathlib import Path

import nbformat
from jupyter_lab import Cell
from playwright.sync_api import expect


def test_an_old_saved_view_reads_the_same_beside_a_new_one(lab):
    content = nbformat.read(Path(__file__).with_name("saved_view_v1.ipynb"), as_version=4)
    with lab.open(content=content) as notebook:
        new = notebook.run(content.cells[0].source.replace("100", "50"))
        expect(new.button("Show more")).to_be_visible()

        old = Cell(notebook, 0).output
        expect(old).to_contain_text("100 / 100")
        expect(old).to_contain_text("It returned 100 squares")
        expect(old.get_by_role("cell", name="9801")).to_have_count(1)
        expect(old.get_by_role("button")).to_have_count(0)
