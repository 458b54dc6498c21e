"""The views as a kernel uses them. Any thread may call these."""

from __future__ import annotations

from functools import partial
from typing import Any

from ipywidgets import Widget

from ..render.view_kinds import BOARD, CHAT, RECORD
from ..transcript.call import Call
from ..transcript.conversation import Conversation
from ..transcript.turn import TurnRecord
from ..transcript.watched import Watched
from .channel import ViewWidget
from .clicks import commit_clicks
from .displayed import DISPLAYED
from .document import send_next_inputs
from .earlier_work import UNSEEN
from .frames import FRAMES
from .front_ends import choose_front_end
from .live import LiveView, live_views
from .pages import PAGES
from .table_rows import RowsWidget


def show(record: TurnRecord | Call) -> None:
    """Display a record in the current cell. Once it has settled, the output is plain HTML and text."""
    LiveView(record, RECORD, own_layout=False).display()


def view(record: TurnRecord | Call) -> Widget:
    make_widget = partial(RowsWidget, record) if isinstance(record, Call) else ViewWidget
    return LiveView(record, RECORD, own_layout=True, make_widget=make_widget).widget


def board(conversation: Conversation) -> Widget:
    return LiveView(conversation, BOARD, own_layout=True).widget


def chat(conversation: Conversation) -> Widget:
    return LiveView(conversation, CHAT, own_layout=True).widget


def cell_begins(request: dict[str, Any]) -> None:
    choose_front_end(request).cell_begins()
    PAGES.cell_begins(request)
    commit_clicks()
    UNSEEN.cell_begins(request.get("metadata", {}).get("cellId"), DISPLAYED.cell_begins(request))


def cell_ends() -> None:
    UNSEEN.cell_ends()
    if PAGES.has_stdin:  # A front end's own requests have none, and it ignores their replies' payloads.
        send_next_inputs()
    # nbclient stops listening when the cell ends, so no frame may be left for later.
    flush()
    DISPLAYED.cell_ends()


def flush() -> None:
    """Send every pending frame and saved form before returning."""
    FRAMES.flush()


def offering(record: Watched) -> list[LiveView[Any]]:
    """The views in which the user can press that record's buttons."""
    flush()
    return [view for view in live_views() if view.offers(record)]
