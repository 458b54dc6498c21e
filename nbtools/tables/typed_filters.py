"""From what the user types to filters. The text is only ever compared, never run or used as a pattern."""

from __future__ import annotations

import re
from contextlib import suppress
from decimal import Decimal
from typing import Any

import pandas as pd

from .fields import MEASURED, Field
from .filters import Compared, Contains, Filter, Missing, OneOf

MAX_TYPED = 500
_NUMBER = re.compile(r"[-+]?(inf|(\d{1,3}(,\d{3})+|\d+|(?=\.\d))(\.\d+)?(e[-+]?\d{1,3})?)", re.ASCII)
_TIME = re.compile(r"\d{4}(-\d\d(-\d\d([ T]\d\d:\d\d(:\d\d(\.\d{1,9})?)?)?)?)?", re.ASCII)
_COMPARISON = re.compile(r"([<>]=?|==?)\s*([^<>=]+)")
_RANGE = re.compile(r"\s*(?:\.\.| to |\N{EN DASH})\s*")
_DASH = re.compile(r"(?<=\d)\s*-\s*")
_PERIODS = {4: "years", 7: "months", 10: "days", 16: "minutes", 19: "seconds"}
_EXAMPLES = {
    "time": "a date such as 2024-03 or 2024-03-15, >= 2024-03-15 12:00, 2024-01..2024-06",
    "duration": "a duration such as 90s, > 2h, 1D..7D",
}


def read_filter(field: Field, text: str) -> Filter:
    """Raises a ValueError that says what can be typed."""
    text = text.strip()
    if text.lower() in ("null", "not null"):
        return Missing(field, text.lower() == "null")
    if field.family == "text" and text[0] == "=":
        return OneOf(field, (text[1:],))
    if field.family not in MEASURED:
        return Contains(field, text)
    plain = text.replace("≥", ">=").replace("≤", "<=").replace("\N{MINUS SIGN}", "-")
    with suppress(ValueError, OverflowError):
        if 0 < len(bounds := _bounds(field, plain)) <= 2:
            return Compared(field, tuple(sorted(bounds, key=lambda bound: bound[0][0] != ">")))
    examples = _EXAMPLES.get(field.family, "a number such as 5, > 5, 10..20")
    raise ValueError(f"“{text}” is not a filter for this column. Type {examples}, null or not null.")


def search_filters(fields: list[Field], text: str) -> list[Filter]:
    """One for each column that could hold `text`."""
    found: list[Filter] = []
    for field in fields:
        if field.family not in MEASURED or (field.family == "integer" and re.fullmatch("-?[0-9]+", text)):
            found.append(Contains(field, text))
        elif field.family == "number" and re.fullmatch(r"-?[0-9]+\.[0-9]+", text):
            found.append(Compared(field, _beginning_with(Decimal(text))))
        else:
            with suppress(ValueError, OverflowError):
                found.append(Compared(field, tuple(_compared(field, "==", text))))
    return found


def _bounds(field: Field, text: str) -> list[tuple[str, Any]]:
    if re.match("[<>=]", text):
        parts = _COMPARISON.findall(text)
        signs = [sign[0] for sign, _ in parts]
        if _COMPARISON.sub("", text) or (len(signs) > 1 and sorted(signs) != ["<", ">"]):
            raise ValueError(text)
        return [bound for sign, value in parts for bound in _compared(field, sign, value.strip(" ,"))]
    ends = _RANGE.split(text)
    if len(ends) == 1 and field.family in ("integer", "number"):
        ends = _DASH.split(text, maxsplit=1)
    if len(ends) == 1:
        return _compared(field, "==", text)
    pairs = zip((">=", "<="), ends, strict=True)
    return [bound for sign, end in pairs if end for bound in _compared(field, sign, end)]


def _compared(field: Field, sign: str, text: str) -> list[tuple[str, Any]]:
    sign = "==" if sign == "=" else sign
    if field.family == "time" and _TIME.fullmatch(text):
        start = pd.Timestamp(text)
        if len(text) not in _PERIODS:
            return [(sign, start)]
        # "2024-03" stands for all of March.
        end = start + pd.DateOffset(**{_PERIODS[len(text)]: 1})  # type: ignore[arg-type]
        periods = {"==": [(">=", start), ("<", end)], ">": [(">=", end)], "<=": [("<", end)]}
        return periods.get(sign, [(sign, start)])
    if field.family == "duration" and re.match(r"-?\d.*[A-Za-z:]", text):
        return [(sign, pd.Timedelta(re.sub(r"(?<=\d)d\b", "D", text)))]
    if field.family in ("integer", "number") and _NUMBER.fullmatch(text := text.lower()):
        digits = text.replace(",", "")
        is_exact = digits.lstrip("+-").isdigit() and (field.family == "integer" or len(digits) < 16)
        return [(sign, int(digits) if is_exact else float(digits))]
    raise ValueError(text)


def _beginning_with(number: Decimal) -> tuple[tuple[str, Any], ...]:
    """The numbers that begin with these digits, or that the table would round to them."""
    step = Decimal(1).scaleb(int(number.as_tuple().exponent))
    low, high = float(abs(number) - step / 2 * (step < Decimal("0.1"))), float(abs(number) + step)
    if low == high:
        return (("==", float(number)),)
    return ((">", -high), ("<=", -low)) if number.is_signed() else ((">=", low), ("<", high))
