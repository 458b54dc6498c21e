"""The Jinja templates of the views."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from .fragments import Fragment
from .quantities import counted
from .values import clipped


class _Loader(PackageLoader):
    def get_source(
        self, environment: Environment, template: str
    ) -> tuple[str, str, Callable[[], bool] | None]:
        """Templates are indented for their readers. Their lines are stripped and joined for the page.

        So a space that matters must stand inside a line.
        """
        source, path, is_current = super().get_source(environment, template)
        return "".join(line.strip() for line in source.splitlines()), path, is_current


_environment = Environment(
    loader=_Loader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
)
_environment.filters.update(clipped=clipped, counted=counted, commas="{:,}".format)


@cache
def macro(name: str) -> Callable[..., Markup]:
    """The macro that `name` points to: `card.bar` is `bar` in `templates/card.html`."""
    template, _, member = name.partition(".")
    found: Callable[..., Markup] = getattr(_environment.get_template(f"{template}.html").module, member)
    return found


def note_fragment(key: str, text: str) -> Fragment | None:
    return Fragment(key, macro("card.note")(text)) if text else None
