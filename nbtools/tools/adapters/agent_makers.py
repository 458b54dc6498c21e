"""Telling a function that makes an `Agent` from an ordinary tool, without calling it."""

from __future__ import annotations

import ast
import functools
import inspect
from collections.abc import Iterator
from typing import Any

from strands import Agent

_NAMES = ("Agent", "strands.Agent")


def makes_agent(function: Any) -> bool:
    """Whether its annotation says that it returns an `Agent` or, if it has none, its source does."""
    if is_partial_agent(function):
        return True
    try:
        returns = inspect.signature(function).return_annotation
    except ValueError:
        return False
    if returns is inspect.Signature.empty:
        return _source_returns_agent(function)
    return _is_agent_class(returns) or str(returns).strip("'\"") in _NAMES


def is_partial_agent(function: Any) -> bool:
    return isinstance(function, functools.partial) and _is_agent_class(function.func)


def _is_agent_class(value: object) -> bool:
    return isinstance(value, type) and issubclass(value, Agent)


def _source_returns_agent(function: Any) -> bool:
    code = getattr(function, "__code__", None)
    if code is None or "Agent" not in (*code.co_names, *code.co_freevars):
        return False
    try:
        # The whole file or cell, since a lambda's own lines need not parse.
        tree = ast.parse("".join(inspect.findsource(code)[0]))
    except (OSError, SyntaxError):
        return False
    for node in ast.walk(tree):
        match node:
            case ast.Lambda(body=body) if node.lineno == code.co_firstlineno and _is_new_agent(body):
                return True
            case ast.FunctionDef() | ast.AsyncFunctionDef() if node.name == code.co_name:
                if [*node.decorator_list, node][0].lineno == code.co_firstlineno:
                    return _returns_new_agents(node)
    return False


def _returns_new_agents(function: ast.AST) -> bool:
    """Whether each `return` gives `Agent(…)`, or a name that was last set to one."""
    latest: dict[str, ast.expr | None] = {}
    returned = []
    for node in _own_nodes(function):
        match node:
            case ast.Assign(targets=[ast.Name(id=name), *_]) | ast.AnnAssign(target=ast.Name(id=name)):
                latest[name] = node.value
            case ast.Return(value=value):
                returned.append(latest.get(value.id) if isinstance(value, ast.Name) else value)
    return bool(returned) and all(map(_is_new_agent, returned))


def _own_nodes(parent: ast.AST) -> Iterator[ast.AST]:
    """In the order of the source, and without the functions and classes that are defined inside."""
    for node in ast.iter_child_nodes(parent):
        if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.expr):
            yield node
            yield from _own_nodes(node)


def _is_new_agent(node: ast.AST | None) -> bool:
    return isinstance(node, ast.Call) and ast.unparse(node.func) in _NAMES
