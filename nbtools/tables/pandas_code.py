"""A query as a pandas expression that gives the same rows."""

from __future__ import annotations

import ast

from .fields import Field
from .query import Query
from .ranking import sorts_as_pandas
from .store import RowStore


def pandas_code(table: RowStore, query: Query, source: str) -> str:
    """`source` is an expression for the whole frame. A sort that pandas cannot express is left out."""
    fields, levels = table.fields(), table.shape()[1]
    # A source such as `t.table` is computed anew each time, so it is written only once.
    frame = source if source.isidentifier() else "df"
    names = [field.name for field in fields[levels:]]

    def column(field: Field, frame: str = frame) -> str:
        if field.position < levels:
            return f"{frame}.index.to_frame().iloc[:, {field.position}]"
        if names.count(field.name) == 1 and _is_literal(field.name):
            return f"{frame}[{field.name}]"
        return f"{frame}.iloc[:, {field.position - levels}]"

    code, tests = source, []
    if matches := query.matches:
        tests = [one.code(column(one.field)) for one in matches.filters]
        if matches.search is not None:
            found = " | ".join(one.code(column(one.field)) for one in matches.search)
            tests = [*tests, f"({found})"] if found else [f"[False] * len({frame})"]
    if tests:
        test = " & ".join(tests)
        code = f"{source}[{test}]" if frame == source else f"{source}.loc[lambda df: {test}]"
    if query.order:
        field, descending = fields[query.order[0]], query.order[1]
        options = "ascending=False, " * descending + "kind='stable'"
        if not sorts_as_pandas(table.values(field.position, range(0)).dtype, field):
            return code
        if column(field) == f"{frame}[{field.name}]":
            return f"{code}.sort_values({field.name}, {options})"
        values = column(field, "df")
        return f"{code}.iloc[lambda df: {values}.reset_index(drop=True).sort_values({options}).index]"
    return code


def _is_literal(name: str) -> bool:
    try:
        return type(ast.literal_eval(name)) in (str, int, tuple)
    except (ValueError, SyntaxError):
        return False
