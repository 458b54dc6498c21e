"""The host outside a kernel."""

from __future__ import annotations

from concurrent import futures
from typing import TYPE_CHECKING, Any

from ..waiting import until_done

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

    from ..transcript.approval import Approval
    from ..transcript.call import Call
    from ..transcript.conversation import Conversation
    from ..transcript.turn import TurnRecord


class TerminalHost:
    loop: AbstractEventLoop | None = None
    captures_output = False

    def __init__(self, namespace: dict[str, Any]) -> None:
        self.namespace = namespace

    def wait(self, future: futures.Future[Any], timeout: float | None, *, needs_loop: bool) -> bool:
        return bool(futures.wait([future], timeout).done)

    async def wait_async(self, future: futures.Future[Any], timeout: float | None) -> bool:
        return await until_done(future, timeout)

    def place(self) -> object:
        return None

    def show(self, record: TurnRecord) -> None:
        pass

    def display(self, record: TurnRecord | Call) -> None:
        pass

    def view(self, record: TurnRecord | Call) -> Any:
        from ..views import widgets

        return widgets.view(record)

    def board(self, conversation: Conversation) -> Any:
        from ..views import widgets

        return widgets.board(conversation)

    def chat(self, conversation: Conversation) -> Any:
        from ..views import widgets

        return widgets.chat(conversation)

    def export(self, conversation: Conversation, form: str) -> str:
        from ..views.export import export

        return export(conversation, form)

    def ask(self, approval: Approval) -> None:
        approval.deny("It was denied, because there is nobody to ask.")
