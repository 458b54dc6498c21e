"""Does a real model understand how results are delivered? Opt in by naming one; it may cost money:

NBTOOLS_TEST_MODEL=anthropic:claude-sonnet-5-5 pytest tests/models/test_real_model.py
"""

import os
import threading

import pytest

from nbtools import AsyncAgent, tool_async

MODEL = os.environ.get("NBTOOLS_TEST_MODEL")
pytestmark = [
    pytest.mark.skipif(not MODEL, reason="NBTOOLS_TEST_MODEL names no model"),
    pytest.mark.timeout(1800),
]


@pytest.mark.parametrize("aside", [None, "Meanwhile, what is the capital of France?"])
@pytest.mark.parametrize(("outcome", "told"), [(48213, "48213"), (OSError("the disk is full"), "full")])
def test_the_model_relays_an_outcome_and_does_not_call_the_tool_again(outcome, told, aside):
    release = threading.Event()

    @tool_async
    def count_rows(path: str):
        """Count the rows of a CSV file."""
        release.wait()
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    with AsyncAgent(model=MODEL, tools=[count_rows], show=False, max_chain=2) as agent:
        try:
            turn = agent.send("How many rows does flights.csv have?")
            assert [task.arguments for task in turn.tasks] == [{"path": "flights.csv"}], turn.text
            if aside:
                agent.send(aside)
        finally:
            release.set()
        agent.wait()
        assert len(agent.tasks) == 1
        assert told in turn.follow_ups[0].text.replace(",", "")
        # A small model may copy the report out, which holds the outcome too.
        assert "task_report" not in turn.follow_ups[0].text
