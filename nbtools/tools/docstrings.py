"""A docstring as a tool's description, and the descriptions of its parameters."""

from __future__ import annotations

import re

import docstring_parser

_HEADING = r"(?:Args|Arguments|Parameters|Params|Keyword Args|Keyword Arguments|Other Parameters)"
_PARAMETERS = re.compile(
    # Google's style, then NumPy's, then reStructuredText's and Epydoc's.
    rf"^(?P<indent> *){_HEADING}:[ \t]*$(?:\n*\n(?P=indent)[ \t]+\S.*)+\n*"
    rf"|^{_HEADING}\n-{{3,}}$(?:\n(?!.+\n-{{3,}}$).*)*\n?"
    r"|^[:@](?:param|parameter|arg|argument|key|keyword|type) [^:\n]+:.*(?:\n[ \t]+\S.*)*\n?",
    re.MULTILINE,
)


def read_docstring(text: str) -> tuple[str, dict[str, str]]:
    """All of it but the section on parameters, and what that section says of each."""
    described = {entry.arg_name: entry.description or "" for entry in docstring_parser.parse(text).params}
    return (_PARAMETERS.sub("", text) if described else text).strip(), described
