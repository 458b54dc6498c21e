"""The Jinja templates of the views."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from ..quantities import counted
from ..values import clipped

_environment = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_environment.filters.update(clipped=clipped, counted=counted)


@cache
def macro(name: str) -> Callable[..., Markup]:
    """The macro that `name` points to: `card.bar` is `bar` in `templates/card.html`."""
    template, _, member = name.partition(".")
    found: Callable[..., Markup] = getattr(_environment.get_template(f"{template}.html").module, member)
    return found
