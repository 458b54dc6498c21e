"""An agent's history in its session, with its usage, resets, variable names and Strands' state."""

from __future__ import annotations

import dataclasses
import threading
from typing import Any

from strands import Agent

from ..events import Usage
from ..invocation.budget import Budget
from ..store import fields
from ..store.values import pack_now, unpack
from ..transcript.conversation import Conversation
from .stored_turns import StoredTurns
from .variables import Variables

#: What Strands keeps beside the messages. The system prompt belongs to the notebook's code.
_STRANDS_FIELDS: Any = ["state", "conversation_manager_state", "model_state"]


class StoredConversation:
    """Any thread may use it. It saves only while its `turns` are open."""

    is_changing = False

    def __init__(
        self,
        turns: StoredTurns,
        agent: Agent,
        conversation: Conversation,
        budget: Budget,
        variables: Variables,
    ) -> None:
        self.turns = turns
        self._session = turns.session
        self._agent, self._conversation, self._budget, self._variables = (
            agent,
            conversation,
            budget,
            variables,
        )
        self._lock = threading.Lock()
        self._resets = 0
        self._about: object = None
        self._seen: object = None

    @property
    def lost_variables(self) -> set[str]:
        """The names that the model knew before a restart, and that have not been attached again."""
        return self._variables.gone - self._variables.all_names()

    def restore(self) -> None:
        session, agent, conversation = self._session, self._agent, self._conversation
        if (data := session.database.get("conversation", "")) is None:
            return
        about, messages = unpack(data, session.database.blobs), session.messages.read()
        if conversation.turns:  # The folder has been opened before, but holds no conversation.
            return
        blank = agent.take_snapshot(include=_STRANDS_FIELDS)
        stored = {name: about["strands"][name] for name in _STRANDS_FIELDS}
        # Strands refuses the state of another kind of manager, and the user may have changed it since.
        if stored["conversation_manager_state"].get("__name__") != type(agent.conversation_manager).__name__:
            del stored["conversation_manager_state"]
        stored["state"] = blank.data["state"] | stored["state"]
        agent.load_snapshot(dataclasses.replace(blank, data=stored))
        agent.messages = messages
        conversation.usage, conversation.resets[:] = Usage(*about["usage"]), about["resets"]
        self._budget.spend(Usage(*about.get("spent", about["usage"])))
        self._variables.gone = set(about["variables"])
        session.known_from = about["known_from"]

    def watch(self) -> None:
        """From now on, have it saved whenever a prompt is queued or a model call has spent something."""
        self._resets = len(self._conversation.resets)
        self._conversation.watch(self._touched)

    def save(self) -> None:
        session, conversation = self._session, self._conversation
        with self._lock:
            if not self.turns.is_open:
                return
            session.messages.save(self._agent.messages)
            if self._resets != (resets := len(conversation.resets)):
                self._resets, session.known_from = resets, next(session.keys)
            about = {
                "usage": fields.usage_data(conversation.usage),
                "spent": fields.usage_data(self._budget.spent),
                "resets": list(conversation.resets),
                "known_from": session.known_from,
                "variables": sorted(self._variables.all_names() | self._variables.gone),
                "strands": self._agent.take_snapshot(include=_STRANDS_FIELDS).data,
            }
            if about != self._about:
                session.database.put(
                    "conversation", "", pack_now(about, session.database.blobs, pickles=False)
                )
                self._about = about

    def _touched(self) -> None:
        conversation = self._conversation
        if (now := (len(conversation.turns), conversation.usage, self._budget.spent)) != self._seen:
            self._seen = now
            self._session.saver.mark(self)
            for writer in self.turns.take_new():
                self._session.saver.mark(writer)
