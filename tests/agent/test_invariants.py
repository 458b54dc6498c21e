"""The delivery guarantees under arbitrary orders of events, and under load."""

import random
import threading
from collections import Counter

import pytest
from conversation_machine import converse
from conversing import prompts, reports

from nbtools import AsyncAgent
from nbtools.agent import inbox
from nbtools.invocation import retries
from nbtools.models.keyless import KeylessModel


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(retries, "UNKNOWN", (0.001,) * 4)
    monkeypatch.setattr(inbox, "WINDOW", 0.005)


def test_no_order_of_events_loses_or_repeats_anything():
    converse(40)


@pytest.mark.timeout(600)
@pytest.mark.parametrize("tasks", [2000, pytest.param(10_000, marks=pytest.mark.full)])
def test_thousands_of_tasks_with_prompts_and_a_failing_model_lose_and_repeat_nothing(tasks):
    class Flaky(KeylessModel):
        """Fails one call in ten and one prompt for sure, and notes what the other calls were newly told."""

        chance, heard, asked = random.Random(1), Counter(), []

        async def _reply(self, messages, tools):
            if self.chance.random() < 0.1 or "prompt 7" in prompts(messages[-1:]):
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
                for n in range(tasks // 50)
            ]
        )
        typist.start()
        for number in range(tasks):
            agent.manager.submit("echo", lambda number: number, number=number)
        typist.join()
        agent.wait(500)
    assert model.heard == Counter(map(str, range(tasks)))
    assert model.asked == [turn.prompt for turn in turns if turn.status == "done"]
    assert {type(turn.error) for turn in turns if turn.status != "done"} == {ConnectionError}
