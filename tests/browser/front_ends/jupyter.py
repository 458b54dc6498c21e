"""JupyterLab and Notebook 7, and what all front ends of an `.ipynb` file share."""

from contextlib import contextmanager, suppress

import nbformat
from jupyter_lab import PANEL
from nbformat.reader import NotJSONError

TALL = {"width": 1100, "height": 1400}


class Ipynb:
    lacks = frozenset()

    def __init__(self, cells, folder):
        self.names, self.folder = list(cells), folder

    @staticmethod
    def ask(agent, text):
        return f"%%agent --agent {agent}\n{text}"

    @staticmethod
    def content(cells):
        made = [
            nbformat.v4.new_code_cell(source, id=name.replace(" ", "-")) for name, source in cells.items()
        ]
        return nbformat.v4.new_notebook(cells=made, metadata={"language_info": {"name": "python"}})

    def _on_disk(self, path):
        while True:
            with suppress(NotJSONError):  # The server is writing it.
                return {cell.id.replace("-", " "): cell for cell in nbformat.read(path, as_version=4).cells}


class Lab(Ipynb):
    def __init__(self, notebook, cells):
        super().__init__(cells, notebook.path.parent)
        self.notebook, self.page, self.theme = notebook, notebook.page, notebook.theme
        self.outputs = self.page.locator(".jp-Cell-outputArea")

    @classmethod
    @contextmanager
    def open(cls, lab, cells, app="lab"):
        page = lab.new_page(viewport=TALL)
        with lab.open(content=cls.content(cells), page=page, app=app) as notebook:
            if page.evaluate(f"{PANEL}.model.collaborative"):
                notebook.command("docmanager:toggle-autosave")
            yield cls(notebook, cells)
        page.close()

    def show(self, name, *, run=False):
        """A cell that has the focus may become active again during the scroll, so it is chosen after that."""
        self.page.evaluate(
            f"""async ([id, run]) => {{
                const {{ content }} = {PANEL};
                const index = content.widgets.findIndex(cell => cell.model.id === id);
                await content.scrollToItem(index, "start");
                content.deselectAll();
                content.activeCellIndex = index;
                if (run) void jupyterapp.commands.execute("notebook:run-cell");
            }}""",
            [name.replace(" ", "-"), run],
        )

    def run(self, name):
        self.show(name, run=True)

    def reload(self):
        self.saved()
        self.notebook.reload(save=False)

    def saved(self):
        if not self.page.evaluate(f"{PANEL}.model.collaborative"):  # Then the server saves by itself.
            self.notebook.save()
        return self._on_disk(self.notebook.path)
