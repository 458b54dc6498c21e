"""The calculator: it walks an expression's syntax tree, and runs none of it as code."""

from __future__ import annotations

import ast
import math
import operator
import re
from collections.abc import Callable
from typing import Any

MAX_LENGTH = 500
MAX_DIGITS = 1000

_TOO_LARGE = f"The calculator stops at numbers of {MAX_DIGITS:,} digits."
_SIGNS = {"^": "**", "\N{MULTIPLICATION SIGN}": "*", "÷": "/", "\N{MINUS SIGN}": "-", "\n": " "}
_CONSTANTS = {"pi": math.pi, "e": math.e, "tau": math.tau}


def _power(base: float, exponent: float) -> float:
    if abs(base) > 1 and exponent > (MAX_DIGITS + 1) / math.log10(abs(base)):
        raise ValueError(_TOO_LARGE)
    return base**exponent if isinstance(base + exponent, int) else math.pow(base, exponent)


def _factorial(number: int) -> int:
    if number > MAX_DIGITS:
        raise ValueError(_TOO_LARGE)
    return math.factorial(number)


def _round(number: float, digits: int | None = None) -> float:
    return round(number, digits and max(digits, -MAX_DIGITS - 1))


_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: _power,
    ast.UAdd: operator.pos,
    ast.USub: operator.neg,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "abs": abs,
    "min": min,
    "max": max,
    "round": _round,
    "factorial": _factorial,
    **{name: getattr(math, name) for name in ("sqrt", "exp", "log", "log2", "log10", "floor", "ceil")},
    **{name: getattr(math, name) for name in ("sin", "cos", "tan", "asin", "acos", "atan")},
}
_KNOWN = f"The calculator knows numbers, + - * / // % **, {', '.join([*_CONSTANTS, *_FUNCTIONS])}."


def evaluate(expression: str) -> float:
    """Raises `ValueError`, with the cause, for whatever has no value or is past the limits."""
    if len(expression) > MAX_LENGTH:
        raise ValueError(f"The expression has {len(expression):,} characters; the limit is {MAX_LENGTH}.")
    if re.search(r"\d,\d{3}(?!\d)", expression):
        raise ValueError("Write numbers without commas, as in 1000, and a space after a comma between two.")
    try:
        return _value(ast.parse(expression.translate(str.maketrans(_SIGNS)).strip(), mode="eval").body)
    except (SyntaxError, RecursionError, MemoryError):
        raise ValueError(f"Cannot read {expression!r}. {_KNOWN}") from None
    except (ArithmeticError, TypeError) as error:
        cause = "a number in it is too large" if isinstance(error, OverflowError) else error
        raise ValueError(f"{expression!r} has no value: {cause}.") from None


def _value(node: ast.expr) -> float:
    value: float
    match node:
        case ast.Constant(int() | float() as number) if not isinstance(number, bool):
            value = number
        case ast.Name(name) if name in _CONSTANTS:
            value = _CONSTANTS[name]
        case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
            value = _OPERATORS[type(sign)](_value(operand))
        case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
            value = _OPERATORS[type(sign)](_value(left), _value(right))
        case ast.Call(ast.Name(name), arguments, []) if name in _FUNCTIONS:
            value = _FUNCTIONS[name](*map(_value, arguments))
        case _:
            raise ValueError(f"Cannot calculate {ast.unparse(node)!r}. {_KNOWN}")
    if isinstance(value, float) and not math.isfinite(value):
        raise OverflowError
    if abs(value) >= 10**MAX_DIGITS:
        raise ValueError(_TOO_LARGE)
    return value
