"""A query as pandas code that gives the same rows."""

from __future__ import annotations

import ast
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import time
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from .cell_text import full_text
from .fields import Field
from .filters import Compared, Contains, Filter, Missing, OneOf, WholeText, bound_text
from .query import Query
from .row_entries import Numbers
from .row_store import RowStore

#: Where pandas has no way to say a query, the code lists up to this many rows by position.
MOST_LISTED = 1000


def pandas_code(table: RowStore, query: Query, rows: Numbers, source: str, frame: pd.DataFrame) -> str:
    """Code that takes `rows` from `frame`, for which `source` is the expression. Call it while reading.

    The code is tried first, since pandas writes, sorts and converts some values in ways of its own.
    """
    fields, levels = table.fields(), table.shape()[1]
    with suppress(Exception), warnings.catch_warnings(action="ignore"):
        # Typed text and names are in the code only as Python's own literals.
        trial = _expression(query, fields, levels, "df")
        numbered = frame if levels else frame.reset_index(drop=True)
        found = eval(trial, {"df": numbered, "pd": pd, "Decimal": Decimal, "time": time})
        if found.index.equals(numbered.index.take(rows)):
            return _imports(query) + _expression(query, fields, levels, source)
    if len(rows) > MOST_LISTED:
        raise ValueError("pandas has no short way to say this search or order. Use the table's .filtered.")
    return f"{source}.iloc[{rows.tolist()}]"


def _expression(query: Query, fields: Sequence[Field], levels: int, source: str) -> str:
    # A source such as `t.table` is computed anew each time, so it is written only once.
    frame = source if source.isidentifier() else "df"
    names = [field.name for field in fields[levels:]]

    def column(field: Field, frame: str = frame) -> str:
        if field.position < levels:
            return f"{frame}.index.to_frame().iloc[:, {field.position}]"
        if names.count(field.name) == 1 and _is_literal(field.name):
            return f"{frame}[{field.name}]"
        return f"{frame}.iloc[:, {field.position - levels}]"

    code, tests = source, [_test(one, column(one.field)) for one in query.filters]
    if query.search is not None:
        found = " | ".join(_test(one, column(one.field)) for one in query.search)
        tests = [*tests, f"({found})"] if found else [f"[False] * len({frame})"]
    if tests:
        test = " & ".join(tests)
        code = f"{source}[{test}]" if frame == source else f"{source}.loc[lambda df: {test}]"
    if not (field := query.sort):
        return code
    options = "ascending=False, " * query.descending + "kind='stable'"
    if field.family == "category" and not field.dtype.ordered:
        options += ", key=lambda values: values.astype(object)"
    if column(field) == f"{frame}[{field.name}]":
        return f"{code}.sort_values({field.name}, {options})"
    return (
        f"{code}.iloc[lambda df: {column(field, 'df')}.reset_index(drop=True).sort_values({options}).index]"
    )


def _test(one: Filter, column: str) -> str:
    as_text = f"{column}.astype(object).map(str)"
    match one:
        case Compared(bounds=bounds):
            column = one.operand.conversion.format(column)
            return " & ".join(f"({column} {sign} {_literal(bound)})" for sign, bound in bounds)
        case OneOf(values=values) if all(type(value) in (str, bool, int) for value in values):
            return f"{column}.isin({list(values)!r})"
        case OneOf(values=values) | WholeText(texts=values):
            return f"({column}.notna() & {as_text}.isin({list(map(full_text, values))!r}))"
        case Contains(texts=texts):
            call: Callable[[str], str] = "str.contains({!r}, case=False, regex=False, na=False)".format
            is_text = one.field.family == "text"
            tests = " | ".join(f"{column if is_text else as_text}.{call(text)}" for text in texts)
            tests = f"({tests})" if len(texts) > 1 else tests
            return tests if is_text else f"({column}.notna() & {tests})"
        case Missing():
            return f"{column}.{'isna' if one.is_missing else 'notna'}()"
    raise NotImplementedError(one)


def _literal(bound: Any) -> str:
    if isinstance(bound, pd.Timestamp | pd.Timedelta):
        return f"pd.{type(bound).__name__}({bound_text(bound)!r})"
    if isinstance(bound, pd.Period):
        return f"pd.{bound!r}"
    if isinstance(bound, float | np.floating):
        return repr(float(bound)) if np.isfinite(bound) else f"float('{bound}')"
    return repr(bound).removeprefix("datetime.")


def _imports(query: Query) -> str:
    compared = (one for one in (*query.filters, *(query.search or ())) if isinstance(one, Compared))
    kinds = {type(one.bounds[0][1]) for one in compared}
    return "".join(
        f"from {kind.__module__} import {kind.__name__}\n" for kind in (time, Decimal) if kind in kinds
    )


def _is_literal(name: str) -> bool:
    try:
        return type(ast.literal_eval(name)) in (str, int, tuple)
    except (ValueError, SyntaxError):
        return False
