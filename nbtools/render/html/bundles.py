"""IPython's display protocol: from any object to a MIME bundle, and from a bundle to safe HTML."""

from __future__ import annotations

import base64
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from markupsafe import Markup

from ..markdown.stream import render_markdown
from ..safe_html import encodable, sanitise

#: For the HTML or the image of one partial or display.
MAX_SIZE = 2_000_000
MAX_TEXT = 20_000
WIDGET = "application/vnd.jupyter.widget-view+json"
_IMAGES = ("image/svg+xml", "image/png", "image/jpeg", "image/gif", "image/webp")
_METHODS = {
    "text/html": "_repr_html_",
    "text/markdown": "_repr_markdown_",
    "image/svg+xml": "_repr_svg_",
    "image/png": "_repr_png_",
    "image/jpeg": "_repr_jpeg_",
    "text/latex": "_repr_latex_",
    "application/json": "_repr_json_",
}
_PREFERRED = (WIDGET, "text/html", "text/markdown", *_IMAGES, "text/latex", "application/json")
_PLAYER = re.compile(r"<(audio|video)\b", re.IGNORECASE)
_VISIBLE = re.compile(
    r"<(img[^>]* src=|svg|progress|meter|hr)|<[^>]* style=\"[^\"]*background|(^|>)\s*[^<\s]"
)


def note_html(text: str) -> Markup:
    return Markup('<p class="nbt-note">{}</p>').format(encodable(text))


def render_text(text: str) -> Markup:
    more = note_html(f"… and {len(text) - MAX_TEXT:,} more characters.") if len(text) > MAX_TEXT else ""
    return Markup('<pre class="nbt-plain" tabindex="0">{}</pre>{}').format(encodable(text[:MAX_TEXT]), more)


def render_rich(value: object) -> Markup:
    """The richest form that `value` offers, or nothing if it has only text. Its own errors pass through."""
    forms = (_render_form(kind, data, about) for kind, data, about in _forms(value))
    return next(filter(None, forms), Markup())


def render_bundle(bundle: Mapping[str, Any], metadata: Mapping[str, Any]) -> Markup:
    forms = (_render_form(*_form_in(bundle, metadata, kind)) for kind in _PREFERRED if kind in bundle)
    if html := next(filter(None, forms), None):
        return html
    kind = next((kind for kind in ("text/plain", *bundle) if kind in bundle), "")
    data = bundle.get(kind)
    if kind.startswith("text/"):
        return render_text(_as_text(data))
    size = f", {len(data):,} bytes" if isinstance(data, bytes) else ""
    return note_html(f"Data that cannot be shown here ({kind}{size}).")


def render_image(kind: str, data: bytes | str, width: object = None) -> Markup:
    """`data` is base64 if it is a string, except for SVG."""
    if kind == "image/svg+xml" and isinstance(data, str):
        data = encodable(data).encode()
    size = len(data) if isinstance(data, bytes) else len(data) * 3 // 4
    if size > MAX_SIZE:
        return _too_large(size)
    encoded = base64.b64encode(data).decode() if isinstance(data, bytes) else "".join(data.split())
    sized = Markup(' width="{:.0f}"').format(width) if isinstance(width, int | float) else ""
    tag = Markup('<img class="nbt-image" alt="Image from the tool" src="data:{};base64,{}"{}>')
    return tag.format(kind, encoded, sized)


def _forms(value: object) -> Iterator[tuple[str, Any, Any]]:
    """IPython's own formatters would send the traceback of a broken method to whichever cell is running."""
    from IPython.core.getipython import get_ipython
    from IPython.utils.dir2 import get_real_method

    def unpacked(answer: Any) -> tuple[Any, Any]:
        return answer if isinstance(answer, tuple) and len(answer) == 2 else (answer, None)

    def printer(kind: str, method: str) -> Any:
        formatters = shell.display_formatter.formatters if shell else {}
        try:
            registered = formatters[kind].lookup(value)
        except KeyError:
            return get_real_method(value, method)
        return lambda: registered(value)

    shell: Any = get_ipython()
    whole = get_real_method(value, "_repr_mimebundle_")
    bundle, metadata = unpacked(whole(include=None, exclude=None) if whole else None)
    for kind in _PREFERRED:
        if bundle and kind in bundle:
            yield _form_in(bundle, metadata or {}, kind)
        elif kind in _METHODS and (method := printer(kind, _METHODS[kind])):
            data, about = unpacked(method())
            if data is not None:
                yield kind, data, about


def _form_in(bundle: Mapping[str, Any], metadata: Mapping[str, Any], kind: str) -> tuple[str, Any, Any]:
    """A kind, its data, and what else is known of it: for a widget, the text that stands in for it."""
    return kind, bundle[kind], bundle.get("text/plain", "A widget") if kind == WIDGET else metadata.get(kind)


def _render_form(kind: str, data: Any, about: Any) -> Markup:
    if kind == WIDGET and isinstance(data, Mapping):
        slot = Markup('<div data-widget="{}">{}</div>')
        return slot.format(data.get("model_id"), render_text(_as_text(about)))
    if kind == "application/json":
        if not isinstance(data, str | bytes):
            data = json.dumps(data, indent=1, ensure_ascii=False, default=str)
        return render_text(_as_text(data))
    if not isinstance(data, str | bytes):
        return Markup()
    if kind in _IMAGES:
        return render_image(kind, data, about.get("width") if isinstance(about, Mapping) else None)
    if len(data) > MAX_SIZE:
        return _too_large(len(data))
    if kind == "text/html":
        return _render_html(_as_text(data))
    return Markup('<div class="nbt-md">{}</div>').format(render_markdown(_as_text(data)))


def _render_html(source: str) -> Markup:
    html = sanitise(source)
    # HTML that is blank without its script is skipped, so that the next form is used.
    shown = (
        Markup('<div class="nbt-html" tabindex="0">{}</div>').format(html) if _VISIBLE.search(html) else ""
    )
    unplayed = (
        note_html("A card plays no audio or video. Display it in a cell.") if _PLAYER.search(source) else ""
    )
    return Markup().join([shown, unplayed])


def _as_text(data: object) -> str:
    return data.decode(errors="replace") if isinstance(data, bytes) else str(data)


def _too_large(size: int) -> Markup:
    return note_html(f"This output is {size / 1e6:,.1f} MB, and a card draws up to {MAX_SIZE / 1e6:g} MB.")
