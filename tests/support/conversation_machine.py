"""The delivery guarantees under arbitrary orders of events."""

import re
from collections import Counter
from contextlib import suppress
from functools import partial

import providers
from conversing import PATIENCE, Gates, assert_acceptable, prompts, reports, until
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from nbtools import AsyncAgent, AsyncToolManager
from nbtools.testing import ScriptedModel, call


class Conversation(RuleBasedStateMachine):
    """Give it a `provider` server, or None for a scripted model. `make` builds the agent."""

    def __init__(self, provider=None, make=AsyncAgent):
        super().__init__()
        self.gates = Gates()
        self.down = False
        self.sent = []
        self.keys = 0
        self.scripted = ScriptedModel(then=self.scripted_reply)
        if provider:
            provider.respond = self.served_reply
        self.agent = make(
            model=provider.model if provider else self.scripted,
            tools=[self.gates.tool],
            manager=AsyncToolManager(100),
            batch_budget=1000,
            show=False,
        )

    def scripted_reply(self, messages):
        if self.down:
            raise ConnectionError("outage")
        last = messages[-1]["content"][-1].get("text", "")
        return call("work", key=last) if last.startswith("work") else "ok"

    def served_reply(self, request):
        asked = re.search(r"work \d+$", request.latest)
        return 503 if self.down else providers.call("work", key=asked[0]) if asked else "ok"

    def pending(self):
        return [task for task in self.agent.tasks.values() if task.status in ("queued", "running")]

    @rule(kind=st.sampled_from(["work", "chat"]), wait=st.booleans())
    def send(self, kind, wait):
        self.sent.append(turn := self.agent.submit(f"{kind} {len(self.sent)}"))
        if wait:
            turn._state.ended.result(PATIENCE)

    @rule()
    def submit_to_the_manager(self):
        self.keys += 1
        self.agent.manager.submit("work", self.gates.tool, key=f"direct {self.keys}")

    @rule(which=st.integers(0, 9), end=st.sampled_from(["finish", "fail", "cancel"]))
    def end_a_task(self, which, end):
        if pending := self.pending():
            task = pending[which % len(pending)]
            if end == "cancel":
                task.cancel()
            self.gates.finish(task.arguments["key"], ValueError("broke") if end == "fail" else None)
            task._run.finished.result(PATIENCE)

    @rule()
    def stop_the_turn(self):
        self.agent.cancel()

    @rule()
    def toggle_outage(self):
        self.down = not self.down

    @precondition(lambda self: self.down)
    @rule()
    def let_the_retries_run_out(self):
        until(lambda: not (self.agent.is_busy or self.agent._engine.queue._inbox.fresh))

    @invariant()
    def no_result_is_in_the_history_twice(self):
        counts = Counter(report.task_id for report in reports(list(self.agent.agent.messages)))
        assert set(counts.values()) <= {1}

    def teardown(self):
        self.down = False
        self.agent.send("chat: back up")
        for task in self.pending():
            self.gates.finish(task.arguments["key"])
        with suppress(Exception):  # The outage, if it ended a turn just now.
            self.agent.wait(PATIENCE)
        for record in list(
            self.agent._engine.queue._pauses._aside
        ):  # Outages that fell on the same result twice.
            record.actions["Retry"]()
        while len(reports(self.agent.agent.messages)) < len(self.agent.tasks) and len(self.agent.turns) < 200:
            self.agent.send("chat: any cancellations left?")
        self.agent.wait(PATIENCE)

        messages = self.agent.agent.messages
        heard = sorted((report.task_id, report.outcome) for report in reports(messages))
        assert heard == sorted((task.id, task.status) for task in self.agent.tasks.values())
        answered = [turn.prompt for turn in self.sent if turn.status == "done"]
        assert [prompt for prompt in prompts(messages) if prompt in answered] == answered
        assert all(turn._record.settled for turn in self.agent.turns)
        for request in self.scripted.requests:
            assert_acceptable(request)
        self.agent.close()


def converse(conversations, **options):
    seeded = settings(
        derandomize=True,
        database=None,
        deadline=None,
        max_examples=conversations,
        stateful_step_count=25,
        suppress_health_check=[HealthCheck.too_slow],
    )
    run_state_machine_as_test(partial(Conversation, **options), settings=seeded)
