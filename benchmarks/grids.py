"""The steps of `explore` beside two tables that send every row to the page, at a size that they take."""

from tempfile import TemporaryDirectory

from .explore import SETUP, STEPS, explore, ours
from .figures import Figure

ROWS = 100_000


def itables(notebook):
    """Left to itself, it would show a sample of 64 kB."""
    return explore(
        notebook,
        "from itables.widget import ITable; ITable({}, maxBytes=0)",
        lambda cell: cell.output.locator("th", has_text="score").first.click(),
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
        notebook.quietly(f"{SETUP}\nframe = flights({ROWS})")
        steps = zip(STEPS, ours(notebook), itables(notebook), ipydatagrid(notebook), strict=True)
    for work, mine, first, second in steps:
        yield Figure(f"{work} of {ROWS:,} x 10 rows", str(mine), f"itables: {first}; ipydatagrid: {second}")
