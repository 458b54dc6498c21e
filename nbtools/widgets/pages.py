"""What the kernel knows of the pages that show its views, and so of whether it has a user."""

from __future__ import annotations

import os
from typing import Any


class Pages:
    """Any thread may set a field."""

    def __init__(self) -> None:
        #: Whether the last cell came from a front end that answers `input()`. nbclient does not.
        self.has_stdin = True
        #: Whether a page has ever answered a view; and whether one has by the control channel.
        self.seen = self.has_control_channel = False
        #: Whether any page has said that it can reach the notebook's cells; None until one has reported.
        self.reach_document: bool | None = None
        #: The connection of the page in which the user last ran a cell or clicked.
        self.active: str | None = None

    @property
    def has_user(self) -> bool:
        return self.has_stdin or self.seen

    @property
    def may_have_user(self) -> bool:
        """A server that runs cells by itself allows no `input()`, and its page may have yet to answer."""
        return self.has_user or "JPY_SESSION_NAME" in os.environ

    def cell_begins(self, request: dict[str, Any]) -> None:
        self.has_stdin = bool(request.get("content", {}).get("allow_stdin"))
        if request.get("metadata", {}).get("cellId"):
            self.active = request["header"]["session"]


PAGES = Pages()
