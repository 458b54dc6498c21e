"""Read a CSV file that a student names: the right table, or an error that says why not."""

import csv
import io
import re
from pathlib import Path

import pandas as pd

MAX_BYTES = 20_000_000
SEPARATORS = ",;\t|"
MISSING = {"", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null"}
_TOTAL = re.compile(r"(grand |sub ?)?totals?:?", re.IGNORECASE)
_LOOKS_NUMERIC = r"[^\w\s]{0,2} ?\d[\d.,'\s]*[^\w\s]?"

Line = tuple[int, list[str]]


def read_table(path: str, encoding: str = "utf-8-sig", decimal: str = ".", skip: int = 0) -> pd.DataFrame:
    """The table in a CSV file, whose header is the first line with text after `skip` lines."""
    if decimal not in (".", ","):
        raise ValueError(f'decimal is "." or ",", not {decimal!r}.')
    lines = _split(_text(Path(path).expanduser(), encoding), skip)
    (first, header), *body = lines
    for number, cells in body:
        if any(cells[len(header) :]) or len(cells) < len(header):
            raise ValueError(
                f"The header on line {first} has {len(header)} fields, but line {number} has {len(cells)}. "
                "If there are titles above the real header, give skip= the number of lines that they take."
            )
        if cells[: len(header)] == header or _TOTAL.fullmatch(cells[0]):
            raise ValueError(f"Line {number} is a total or a second header, not data. Remove it.")
    table = pd.DataFrame({number: cells[: len(header)] for number, cells in body}, range(len(header))).T
    columns = {}
    for position, name in enumerate(header):
        cells = table[position].astype("string").mask(table[position].isin(MISSING))
        if name in columns:
            raise ValueError(f"The header on line {first} has {name!r} twice. Rename one.")
        if name or cells.notna().any():
            columns[name or f"column {position + 1}"] = _typed(name, cells, decimal)
    return pd.DataFrame(columns).reset_index(drop=True)


def _text(path: Path, encoding: str) -> str:
    if not path.is_file():
        raise FileNotFoundError(f"There is no file {str(path)!r}. Paths start at the notebook's folder.")
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"{path.name} is larger than {MAX_BYTES / 1e6:g} MB, the most that this tool reads.")
    try:
        return path.read_text(encoding).removeprefix("\ufeff")
    except UnicodeError:
        raise ValueError(
            f"{path.name} is not text in the encoding {encoding}. "
            "Save it as CSV UTF-8, or name its encoding, as in encoding=cp1252 or encoding=utf-16."
        ) from None


def _split(text: str, skip: int) -> list[Line]:
    """The lines that hold anything, with their numbers, from the header on."""
    rows = text.split("\n")
    if re.fullmatch(r"sep=.", rows[0]):  # Excel's hint.
        skip = max(skip, 1)
    text = "\n" * skip + "\n".join(rows[skip:])
    sample = re.sub(r'"[^"]*"', "", text.lstrip()[:50_000]).split("\n")
    separator = max(SEPARATORS, key=lambda mark: (sum(mark in row for row in sample), sample[0].count(mark)))
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        lines = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise ValueError(f"Line {reader.line_num} is not CSV ({error}). Check the quotation marks.") from None
    lines = [line for line in lines if any(line[1])]
    if len(lines) < 2:
        raise ValueError("The file needs a header line and at least one row below it.")
    (first, header), (_, below) = lines[:2]
    while not header[-1]:
        header.pop()
    names = [name for name in header if name]
    if any(re.fullmatch(r"-?\d+[.,]\d+", name) for name in names) or len(names) * 2 < sum(map(bool, below)):
        raise ValueError(
            f"Line {first} does not look like a header. Give each column a name there or, if it is a title, "
            "give skip= the number of lines above the real header."
        )
    return lines


def _typed(name: str, cells: pd.Series, decimal: str) -> pd.Series:
    """Numbers if every cell is one, and text if few are. `cells` is indexed by line."""
    present = cells.dropna()
    mark = re.escape(decimal)
    is_number = present.str.fullmatch(rf"[-+]?([0-9]+{mark}?[0-9]*|{mark}[0-9]+)([eE][-+]?[0-9]+)?")
    is_code = present.str.fullmatch(r"0[0-9]+|[0-9]{19,}")
    is_dotted = present.str.fullmatch(r"(\d+\.){2,}(\d{1,2}|\d{4})")  # 31.12.2013, but not 1.234.567
    numeric = (is_number | present.str.fullmatch(_LOOKS_NUMERIC)).sum()
    if is_code.any() or is_dotted.any() or numeric <= len(present) / 2:
        return cells
    if not is_number.all():
        line = is_number.idxmin()
        raise ValueError(
            f"{name} holds numbers, but line {line} has {present[line]!r}. Write them like -1234{decimal}5, "
            'with no unit or thousands separator. If the file has decimal commas, give decimal=",".'
        )
    return pd.to_numeric(cells.str.replace(decimal, "."))
