"""Read a CSV file that a student names: the right table, or an error that says why not."""

import csv
import io
import re
from pathlib import Path

import pandas as pd

MAX_BYTES = 20_000_000
MISSING = ["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null"]
SKIP = "If there are titles above the real header, give skip= the number of lines that they take."


def read_table(path: str, encoding: str = "utf-8", decimal: str = ".", skip: int = 0, separator: str = ""):
    """The table in a CSV file. Its `attrs` hold the `separator` that was used, and `notes` on its columns."""
    file = Path(path).expanduser()
    if decimal not in (".", ",") or (len(separator) > 1 and separator not in ("tab", r"\t")) or skip < 0:
        raise ValueError('decimal is "." or ",", separator is one character or "tab", and skip is 0 or more.')
    if not file.is_file():
        raise FileNotFoundError(f"There is no file {path!r}. Paths start at the notebook's folder.")
    if file.stat().st_size > MAX_BYTES:
        raise ValueError(f"{file.name} is larger than {MAX_BYTES / 1e6:g} MB, the most that this tool reads.")
    try:
        lines = file.read_text(encoding).removeprefix("\ufeff").split("\n")[skip:]
        text = re.sub(r"\A(sep=.\n)?[\s,;|]*\n|\Asep=.\n", "", "\n".join(lines))  # `sep=;` is Excel's hint.
        separator = "\t" if len(separator) > 1 else separator or _separator(text)
        options = {"dtype": "string", "keep_default_na": False, "skipinitialspace": separator != "\t"}
        cells = pd.read_csv(io.StringIO(text), sep=separator, header=None, engine="python", **options)
    except UnicodeError:
        raise ValueError(f"It is not {encoding} text. Try encoding=cp1252 or encoding=utf-16.") from None
    except (pd.errors.ParserError, pd.errors.EmptyDataError, csv.Error) as error:
        raise ValueError(f"It is no table with separator={separator!r}: {error}. {SKIP}") from None
    table = _with_header(cells.apply(lambda column: column.str.strip()))
    notes = []
    table = table.mask(table.isin(MISSING)).apply(lambda column: _typed(column, decimal, separator, notes))
    table.attrs = {"separator": separator, "notes": notes}
    return table


def _separator(text):
    first = text.partition("\n")[0]
    found = [mark for mark in ",;\t|" if len(next(csv.reader([first], delimiter=mark), [])) > 1]
    found = [mark for mark in found if mark in re.sub(r'"[^"]*"', "", first)]
    if len(found) > 1:
        choices = " or ".join(f'separator="{mark}"'.replace("\t", "tab") for mark in found)
        raise ValueError(f"The header {first[:80]!r} can be split in more than one way. Give {choices}.")
    return found[0] if found else max(",;\t|", key=text.count)


def _with_header(cells):
    """`cells` has "" for an empty field, and NA for one that a short row lacks."""
    filled = cells.fillna("") != ""
    cells = cells.loc[filled.any(axis=1), filled.any()]
    if len(cells) < 2:
        raise ValueError("The file needs a header line and at least one row below it.")
    header, body = cells.iloc[0].fillna(""), cells.iloc[1:]
    # pandas and R save a table's index under no name.
    if (header.iloc[1:] == "").any() or header.str.fullmatch(r"-?\d+[.,]\d+").any():
        raise ValueError(f"{list(header)} is no header, since a column has no name. {SKIP}")
    if header.duplicated().any():
        raise ValueError(f"The header has {header[header.duplicated()].iloc[0]!r} twice. Rename one.")
    is_total = body.iloc[:, 0].str.fullmatch(r"(?i)(grand |sub ?)?totals?:?")
    for cause, rows in {"lacks fields": body.isna().any(axis=1), "is a total": is_total}.items():
        if rows.any():
            raise ValueError(f"The row {list(body[rows].iloc[0].dropna())} {cause}. Correct or remove it.")
    if (body == header).all(axis=1).any():
        raise ValueError("The header comes again further down. Keep one table in a file.")
    return body.set_axis([name or "index" for name in header], axis=1).reset_index(drop=True)


def _typed(column, decimal, separator, notes):
    """Numbers if every cell is one, and otherwise the text as it is. 007 and +4930123456 are no numbers."""
    cells, mark = column.dropna(), re.escape(decimal)
    is_number = cells.str.fullmatch(rf"[-+]?([0-9]+{mark}?[0-9]*|{mark}[0-9]+)([eE][-+]?[0-9]+)?")
    if cells.empty or cells.str.fullmatch(r"0[0-9]+|\+[0-9]{7,}|-?[0-9]{19,}").any():
        return column
    if is_number.all():
        dotted = cells[cells.str.contains(".", regex=False)]
        if separator == ";" and len(dotted) and dotted.str.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}").all():
            notes.append(f"In {column.name}, the dot of {dotted.iloc[0]} was read as a decimal point.")
        return pd.to_numeric(column.str.replace(decimal, "."))
    if cells.str.fullmatch(r"[^\w\s]{0,2} ?\d[\d.,' ]*[^\w\s]?").mean() > 0.5:
        odd = cells[~is_number].iloc[0]
        advice = ' If that is a decimal comma, give decimal=",".' if "," in odd and decimal == "." else ""
        notes.append(f"{column.name} is kept as text, since {odd!r} is no plain number.{advice}")
    return column
