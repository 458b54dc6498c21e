"""Partial outputs as HTML."""

from __future__ import annotations

from markupsafe import Markup

from ..transcript.call import Call


def render_partial(call: Call) -> Markup:
    return Markup() if call.partial is None else Markup("<pre>{!r}</pre>").format(call.partial)
