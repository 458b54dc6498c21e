"""A Strands session that stores each message as it is added, such as `FileSessionManager`.

It takes no message back and sees no later change, so a restart would undo either.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from strands.session import RepositorySessionManager

if TYPE_CHECKING:
    from strands import Agent
    from strands.session import SessionManager
    from strands.types.content import Messages
    from strands.types.session import SessionMessage


class MessageLog:
    def __init__(self, agent: Agent, session: RepositorySessionManager) -> None:
        self._agent, self._session = agent, session

    @classmethod
    def of(cls, agent: Agent, session: SessionManager[Any] | None) -> MessageLog | None:
        """The log that is given, or the one that the agent was made with, which Strands keeps private."""
        session = session or getattr(agent, "_session_manager", None)
        return cls(agent, session) if isinstance(session, RepositorySessionManager) else None

    def rewrite(self, messages: Messages) -> None:
        """Have these restored as they are now. The log keeps what they were beside that."""
        changed = {message["tracking_id"]: message for message in messages if "tracking_id" in message}
        session, agent_id = self._session, self._agent.agent_id
        for stored in self._stored():
            if message := changed.get(stored.message.get("tracking_id", "")):
                stored.redact_message = message
                session.session_repository.update_message(session.session_id, agent_id, stored)

    def forget(self) -> None:
        """Have none of the messages so far restored."""
        self._agent.conversation_manager.removed_message_count = len(self._stored())
        self._session.sync_agent(self._agent)

    def _stored(self) -> list[SessionMessage]:
        return self._session.session_repository.list_messages(self._session.session_id, self._agent.agent_id)
