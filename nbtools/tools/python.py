"""`run_python`: the opt-in tool that runs a model's code."""

from __future__ import annotations

import ast
import io
import itertools
import linecache
import sys
from contextlib import nullcontext, redirect_stdout
from typing import Any

from ..context import current_sink
from ..host import current_host
from ..imported import imported
from ..prompts.summary import RESULT_BUDGET, is_table, summarise
from ..tasks.run import Run
from ..tasks.tool_context import ToolRunContext
from .decorators import tool

_numbers = itertools.count(1)


@tool(approve=True)
def run_python(code: str, ctx: ToolRunContext) -> Any:
    """Run Python code among the user's variables, and get what it prints and the value of its last line.

    Variables that it sets stay set. Matplotlib figures are shown to the user.

    Args:
        code: Python source, without magics or top-level await.
    """
    host, run = current_host(), current_sink.get()
    in_card = host.captures_output and isinstance(run, Run)
    figures_before = _figure_numbers()
    tables_before = _tables(host.namespace)
    stdout = io.StringIO()
    try:
        with nullcontext() if in_card else redirect_stdout(stdout):
            value = _execute(code, host.namespace)
    finally:
        if isinstance(run, Run):
            tables = _tables(host.namespace).items()
            run.named_tables = {name: table for name, table in tables if table is not tables_before.get(name)}
        if stdout.getvalue():
            ctx.send_chunk(stdout.getvalue())
        if host.captures_output:
            _show_figures(_figure_numbers() - figures_before)
    printed = stdout.getvalue().rstrip()
    if in_card and isinstance(run, Run):
        printed = "\n".join(line.text for line in run.call.log.lines() if line.text)
    if value is not None:
        ctx.send_partial(value)
    if not printed:
        return "The code ran, and printed nothing." if value is None else value
    return printed if value is None else f"{printed}\n{summarise(value, RESULT_BUDGET // 2)}"


def _execute(code: str, namespace: dict[str, Any]) -> Any:
    name = f"<run_python {next(_numbers)}>"
    linecache.cache[name] = (len(code), None, code.splitlines(keepends=True), name)
    module = ast.parse(code, name)
    last = module.body.pop() if module.body and isinstance(module.body[-1], ast.Expr) else None
    exec(compile(module, name, "exec", dont_inherit=True), namespace)
    if isinstance(last, ast.Expr):
        return eval(compile(ast.Expression(last.value), name, "eval", dont_inherit=True), namespace)
    return None


def _tables(namespace: dict[str, Any]) -> dict[str, object]:
    return {name: value for name, value in list(namespace.items()) if is_table(value)}


def _figure_numbers() -> set[int]:
    numbers = imported("matplotlib.pyplot", "get_fignums")
    return set(numbers()) if numbers else set()


def _show_figures(numbers: set[int]) -> None:
    from IPython.display import display

    for number in sorted(numbers):
        pyplot = sys.modules["matplotlib.pyplot"]
        display(pyplot.figure(number))  # type: ignore[no-untyped-call]
        pyplot.close(number)
