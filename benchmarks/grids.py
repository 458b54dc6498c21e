"""The steps of `explore` beside two tables that send every row to the page, at sizes that they take."""

from tempfile import TemporaryDirectory

from .explore import SETUP, STEPS, explore, ours
from .figures import Figure


def itables(notebook):
    """Left to itself, it would show a sample of 64 kB."""
    return explore(
        notebook,
        "from itables.widget import ITable; ITable({}, maxBytes=0)",
        lambda cell: cell.output.get_by_label("score: Activate to sort").first.click(),
        lambda cell: cell.output.get_by_role("searchbox").fill("Oslo"),
    )


def ipydatagrid(notebook):
    """Its menus are on a canvas, so it is sorted and filtered from Python."""
    sort = {"type": "sort", "column": "score", "columnIndex": 2, "desc": False}
    narrow = {"type": "filter", "column": "city", "columnIndex": 3, "operator": "=", "value": "Oslo"}
    return explore(
        notebook,
        "from ipydatagrid import DataGrid; (grid := DataGrid({}, base_column_size=120))",
        lambda _: notebook.quietly(f"grid.transform([{sort}])"),
        lambda _: notebook.quietly(f"grid.transform([{narrow}, {sort}])"),
    )


def run():
    from jupyter_lab import running_lab

    with TemporaryDirectory() as folder, running_lab(folder) as lab, lab.open() as notebook:
        figures = []
        for peer, rows in ((itables, 10_000), (ipydatagrid, 100_000)):
            notebook.quietly(f"{SETUP}\nframe = flights({rows})")
            for work, mine, theirs in zip(STEPS, ours(notebook), peer(notebook), strict=True):
                figures.append(
                    Figure(f"{work} of {rows:,} x 10 rows", str(mine), f"{peer.__name__}: {theirs}")
                )
    return figures
