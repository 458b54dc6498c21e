"""The delivery guarantees under arbitrary orders of events, and under load."""

import random
import threading
from collections import Counter
from contextlib import suppress

import pytest
from conversing import PATIENCE, Gates, assert_acceptable, prompts, reports, until
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from nbtools import AsyncAgent, AsyncToolManager
from nbtools.agent import inbox
from nbtools.invocation import retries
from nbtools.models.local import LocalModel
from nbtools.testing import ScriptedModel, call


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(retries, "UNKNOWN", (0.001,) * 4)
    monkeypatch.setattr(inbox, "WINDOW", 0.005)


def whole_history_agent(model, **options):
    return AsyncAgent(model=model, show=False, context_manager=False, **options)


class Conversation(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.gates = Gates()
        self.down = False
        self.sent = []
        self.keys = 0
        self.model = ScriptedModel(then=self.reply)
        self.agent = whole_history_agent(
            self.model, tools=[self.gates.tool], manager=AsyncToolManager(100), batch_budget=1000
        )

    def reply(self, messages):
        if self.down:
            raise ConnectionError("outage")
        last = messages[-1]["content"][-1].get("text", "")
        return call("work", key=last) if last.startswith("work") else "ok"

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
        until(lambda: not (self.agent.is_busy or self.agent._engine._inbox.fresh))

    @invariant()
    def no_result_is_in_the_history_twice(self):
        counts = Counter(report.task_id for report in reports(list(self.agent.agent.messages)))
        assert set(counts.values()) <= {1}

    def teardown(self):
        self.down = False
        self.agent.send("chat: back up")
        for task in self.pending():
            self.gates.finish(task.arguments["key"])
        with suppress(ConnectionError):
            self.agent.wait(PATIENCE)
        while len(reports(self.agent.agent.messages)) < len(self.agent.tasks) and len(self.agent.turns) < 200:
            self.agent.send("chat: any cancellations left?")
        self.agent.wait(PATIENCE)

        messages = self.agent.agent.messages
        heard = sorted((report.task_id, report.outcome) for report in reports(messages))
        assert heard == sorted((task.id, task.status) for task in self.agent.tasks.values())
        answered = [turn.prompt for turn in self.sent if turn.status == "done"]
        assert [prompt for prompt in prompts(messages) if prompt in answered] == answered
        assert all(turn._record.settled for turn in self.agent.turns)
        for request in self.model.requests:
            assert_acceptable(request)
        self.agent.close()


TestConversation = Conversation.TestCase
TestConversation.settings = settings(
    derandomize=True, database=None, deadline=None, max_examples=40, stateful_step_count=25
)


@pytest.mark.timeout(600)
def test_ten_thousand_tasks_with_prompts_and_a_failing_model_lose_and_repeat_nothing():
    class Flaky(LocalModel):
        """Fails one call in ten, and notes what each call that succeeds was newly told."""

        chance, heard, asked = random.Random(1), Counter(), []

        async def _reply(self, messages, tools):
            if self.chance.random() < 0.1:
                raise ConnectionError("one in ten")
            self.heard.update(report.output for report in reports(messages[-1:]))
            self.asked.extend(prompts(messages[-1:]))
            return ["ok"]

    model = Flaky("flaky")
    turns = []
    with AsyncAgent(model=model, show=False) as agent:
        typist = threading.Thread(
            target=lambda: [
                turns.append(agent.submit(f"prompt {n}")) or turns[-1]._state.ended.result()
                for n in range(200)
            ]
        )
        typist.start()
        for number in range(10_000):
            agent.manager.submit("echo", lambda number: number, number=number)
        typist.join()
        agent.wait(500)
    assert model.heard == Counter(map(str, range(10_000)))
    assert model.asked == [turn.prompt for turn in turns if turn.status == "done"]
    assert {type(turn.error) for turn in turns if turn.status != "done"} == {ConnectionError}
