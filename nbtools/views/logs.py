"""A call's log as HTML."""

from __future__ import annotations

from markupsafe import Markup

from ..transcript.call import Call


def render_log(call: Call) -> list[Markup]:
    return [Markup("<pre>{}</pre>").format(getattr(entry, "text", "")) for entry in call.log.entries()]
