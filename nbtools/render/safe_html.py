"""HTML from tools, with everything taken out that could run, fetch, or pose as one of our controls."""

from __future__ import annotations

import re
from functools import cache
from typing import TYPE_CHECKING

from markupsafe import Markup

if TYPE_CHECKING:
    from nh3 import Cleaner

_SURROGATE = re.compile("[\0\ud800-\udfff]")
_EMBEDDED_IMAGE = re.compile(r"data:image/(png|jpeg|gif|webp|svg\+xml)[;,]")
_PLAYABLE = re.compile(r"data:(audio|video)/|https?://|[^:]*$")
_ADDRESSED = re.compile(r' src="(?!data:)')
_UNLOADED = re.compile(r'(<(?:audio|video)(?: [\w-]+="[^"]*")*?) preload="none"')
_CSS_FUNCTION = re.compile(r"([\w-]*)\s*\(")
_HARMLESS_FUNCTIONS = re.compile(
    r"(rgb|hsl)a?|var|calc|linear-gradient|translate|scale|rotate|matrix|repeat|"
)
_SHAPES = "svg g path rect circle ellipse line polyline polygon text tspan"
_SHAPE_ATTRIBUTES = (
    "viewBox width height x y x1 y1 x2 y2 cx cy r rx ry d points transform fill stroke stroke-width "
    "stroke-dasharray opacity fill-opacity font-size text-anchor"
)
_STYLES = (
    "color background background-color opacity font font-family font-size font-style font-weight line-height "
    "text-align text-decoration vertical-align white-space display flex flex-direction flex-wrap gap "
    "align-items justify-content grid-template-columns width height min-width max-width max-height overflow "
    "border border-top border-right border-bottom border-left border-radius border-collapse "
    "border-color border-style border-width caption-side text-transform text-shadow letter-spacing "
    "padding padding-top padding-right padding-bottom padding-left "
    "margin margin-top margin-right margin-bottom margin-left fill stroke stroke-width"
)


def encodable(text: str) -> str:
    """`text` without the characters that UTF-8 or HTML cannot carry."""
    return _SURROGATE.sub("\ufffd", text)


def sanitise(html: str) -> Markup:
    clean = _cleaner().clean(encodable(html))
    # A player fetches nothing until it is pressed, but what is embedded can show its length at once.
    if not _ADDRESSED.search(clean):
        clean = _UNLOADED.sub(r"\1", clean)
    return Markup(clean)


def _filter(tag: str, name: str, value: str) -> str | None:
    if name == "src" and tag != "img":
        return value if _PLAYABLE.match(value) else None
    if name == "src":
        return value if _EMBEDDED_IMAGE.match(value) else None
    if name == "href":
        return None if re.sub(r"[\0- ]", "", value).lower().startswith("data:") else value
    if name in ("style", "fill", "stroke"):
        functions = _CSS_FUNCTION.findall(value.lower())
        return value if "\\" not in value and all(map(_HARMLESS_FUNCTIONS.fullmatch, functions)) else None
    return value


@cache
def _cleaner() -> Cleaner:
    import nh3

    shapes = {shape: set(_SHAPE_ATTRIBUTES.split()) for shape in _SHAPES.split()}
    gauges = {"progress": {"value", "max"}, "meter": {"value", "min", "max"}}
    players = {
        "audio": {"src", "loop"},
        "video": {"src", "loop", "width", "height"},
        "source": {"src", "type"},
    }
    attributes = {**nh3.ALLOWED_ATTRIBUTES, **shapes, **gauges, **players}
    attributes |= {"details": {"open"}, "*": {"style", "title"}}
    waiting = {"controls": "", "preload": "none"}
    return nh3.Cleaner(
        tags={*nh3.ALLOWED_TAGS, *shapes, *gauges, *players, "tfoot"} - {"map", "area"},
        clean_content_tags={"script", "style"},
        attributes=attributes,
        attribute_filter=_filter,
        filter_style_properties=set(_STYLES.split()),
        url_schemes={"http", "https", "mailto", "data"},
        set_tag_attribute_values={"a": {"target": "_blank"}, "audio": waiting, "video": waiting},
    )
